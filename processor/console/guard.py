"""What every request passes before it reaches a route. A new route is closed unless it is named here."""

import ipaddress
import re
from urllib.parse import urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from processor.console.answers import refusal
from processor.console.users import User, Users
from processor.core.errors import SagaError

BODY_BYTES = 1 << 20
PROBES = ("/healthz", "/readyz")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # With no-referrer, our own forms would send no Origin.
    "X-Content-Type-Options": "nosniff",
}

_OPEN = re.compile(r"/sign-in|/sign-out|/static/[\w.]+")
_HOST = re.compile(r"(?a)(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d+)?")


def host_names(text: str) -> set[str]:
    """People paste an address for a name, so a scheme, a port and a last slash are let pass."""
    words = [re.sub(r"^https?://|/$", "", word) for word in re.split(r"[\s,;]+", text.lower()) if word]
    names = [_name(word) for word in words]
    if "" in names:
        raise SagaError("SAGA_CONSOLE_HOSTS is wrong: write whole host names with commas, such as sagas.example.com.")
    return {"localhost", *names}


class Guard:
    def __init__(self, inner: ASGIApp, users: Users, hosts: set[str], cookie: str) -> None:
        self.inner, self.users, self.hosts, self.cookie = inner, users, hosts, cookie

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers["Cache-Control"] = "no-cache" if scope["path"].startswith("/static/") else "no-store"
            await send(message)

        await (self._stop(Request(scope)) or self.inner)(scope, receive, send_guarded)

    def _stop(self, request: Request) -> Response | None:
        path, headers, changes = request.scope["path"], request.headers, request.method not in ("GET", "HEAD")
        if path in PROBES:
            return PlainTextResponse("ok\n")
        if not self._is_ours(_name(headers.get("host", "").lower())):
            return PlainTextResponse("The console is not known by this name. Add it to SAGA_CONSOLE_HOSTS.\n", 421)
        if "transfer-encoding" in headers:
            return refusal(request, 411, "Send the request with a Content-Length.")
        if int(headers.get("content-length", 0)) > BODY_BYTES:
            return refusal(request, 413, f"A request may have at most {BODY_BYTES:,} bytes.")

        scheme, _, token = headers.get("authorization", "").partition(" ")
        bearer = scheme.lower() == "bearer" and self.users.by_token(token)
        user = request.state.user = bearer or self.users.by_session(request.cookies.get(self.cookie, ""))
        # A browser adds the cookie to anyone's request, but never the token.
        if changes and not bearer and (user or _OPEN.fullmatch(path)) and not _from_our_page(request):
            return refusal(request, 403, "This request did not come from the console's own pages. Nothing was done.")
        return None if _OPEN.fullmatch(path) else _unauthorized(request, user, changes)

    def _is_ours(self, name: str) -> bool:
        """Another site can point its name at this server, but cannot have its address for a name."""
        try:
            return name in self.hosts or bool(ipaddress.ip_address(name))
        except ValueError:
            return False


def _unauthorized(request: Request, user: User | None, changes: bool) -> Response | None:
    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    if user is not None:
        return refusal(request, 403, "This access may read, but not act.") if changes and not user.acts else None
    if path.startswith("/api/"):
        answer = refusal(request, 401, "Send a token of the console, as the header `Authorization: Bearer TOKEN`.")
        answer.headers["WWW-Authenticate"] = "Bearer"
        return answer
    then = "/" if changes else f"{path}?{query}".removesuffix("?")
    return RedirectResponse("/sign-in" if then == "/" else f"/sign-in?{urlencode({'then': then})}", 303)


def _from_our_page(request: Request) -> bool:
    if site := request.headers.get("sec-fetch-site"):  # Sent over HTTPS, and to this machine.
        return site == "same-origin"
    return request.headers.get("origin", "").partition("://")[2] == request.headers["host"]


def _name(host: str) -> str:
    found = _HOST.fullmatch(host)
    return (found[1] or found[2]) if found else ""
