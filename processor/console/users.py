"""Who may use the console, and how a request proves who it is. No message here quotes a setting."""

import hashlib
import hmac
import re
import tomllib
from dataclasses import dataclass, field
from typing import Any

from itsdangerous import BadData, URLSafeTimedSerializer

from processor.core.errors import SagaError
from processor.settings import Settings

SESSION_SECONDS = 12 * 3600
TOKEN_LENGTH = 20

_MAKE_ONE = 'Make one with: python -c "import secrets; print(secrets.token_urlsafe())"'
_SHAPE = 'Give each user a table: [name], then token = "...", may = "read" or "act", and perhaps tenant = "..."'


@dataclass(frozen=True)
class User:
    name: str
    token: str = field(repr=False)
    acts: bool
    tenant: str | None = None


class Users:
    def __init__(self, settings: Settings) -> None:
        self._all = _listed(settings.console_users.get_secret_value()) if settings.console_users else []
        if settings.console_token:
            token = _token(settings.console_token.get_secret_value(), "SAGA_CONSOLE_TOKEN")
            self._all.append(User("operator", token, acts=True))
        if not self._all:
            raise SagaError(f"The console needs a credential: set SAGA_CONSOLE_TOKEN. {_MAKE_ONE}")
        if len({user.token for user in self._all}) < len(self._all):
            raise SagaError("Two of the console's users have the same token. Give each their own.")

    def by_token(self, token: str) -> User | None:
        given = token.strip().encode(errors="replace")
        return next((user for user in self._all if hmac.compare_digest(user.token.encode(), given)), None)

    def session(self, user: User) -> str:
        """Signed with the user's token: every replica knows it, and a new token ends it."""
        return self._signer(user).dumps(user.name)

    def by_session(self, session: str) -> User | None:
        for user in self._all:
            try:
                self._signer(user).loads(session, max_age=SESSION_SECONDS)
            except BadData:
                continue
            return user
        return None

    def _signer(self, user: User) -> URLSafeTimedSerializer:
        return URLSafeTimedSerializer(user.token, "saga console", signer_kwargs={"digest_method": hashlib.sha256})


def _listed(text: str) -> list[User]:
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r" \(at line \d+, column \d+\)$", str(error))
        raise SagaError(f"SAGA_CONSOLE_USERS is not TOML{place[0] if place else ''}. {_SHAPE}") from None
    return [_user(f"User {number} of SAGA_CONSOLE_USERS", *each) for number, each in enumerate(tables.items(), 1)]


def _user(where: str, name: str, table: Any) -> User:
    # A misspelt or empty tenant must not open every tenant.
    if not (
        isinstance(table, dict)
        and table.keys() - {"tenant"} == {"token", "may"}
        and all(isinstance(value, str) and value for value in table.values())
        and table["may"] in ("read", "act")
    ):
        raise SagaError(f"{where} is wrong. {_SHAPE}")
    if not (name.isprintable() and 0 < len(name) <= 100):
        raise SagaError(f"{where} needs a name of 1 to 100 printable characters.")
    return User(name, _token(table["token"], where), table["may"] == "act", table.get("tenant"))


def _token(text: str, where: str) -> str:
    token = text.strip()
    if len(token) < TOKEN_LENGTH or len(set(token)) < 8:
        raise SagaError(
            f"{where} is too easy to guess: a token has {TOKEN_LENGTH} or more random characters. {_MAKE_ONE}"
        )
    if not re.fullmatch(r"[!#-&(-~]+", token):
        raise SagaError(f"{where} has a space, a quote or a character outside ASCII in its token. {_MAKE_ONE}")
    return token
