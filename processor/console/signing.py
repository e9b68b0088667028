"""Signing in and out."""

import re
from typing import Annotated

import structlog
from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from processor.console.answers import page
from processor.console.users import SESSION_SECONDS

router = APIRouter()
log = structlog.get_logger(__name__)


@router.get("/sign-in")
async def form(request: Request, then: str | None = None) -> Response:
    return page(request, "sign_in", user=None, then=then, wrong=False)


@router.post("/sign-in")
async def sign_in(request: Request, token: Annotated[str, Form()] = "", then: str = "/") -> Response:
    users = request.state.users
    if (user := users.by_token(token)) is None:
        log.warning("A sign-in was refused.")
        return page(request, "sign_in", 401, user=None, then=then, wrong=True)
    log.info("A user has signed in.", user=user.name)
    answer = RedirectResponse(then if re.fullmatch(r"/[a-z-]*(\?[!-~]*)?", then) else "/", 303)
    # Behind a proxy, only the browser knows whether this is HTTPS.
    secure = request.headers.get("origin", "").startswith("https:")
    answer.set_cookie(request.state.cookie, users.session(user), SESSION_SECONDS, secure=secure, httponly=True)
    return answer


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    answer = RedirectResponse("/sign-in", 303)
    answer.delete_cookie(request.state.cookie)
    return answer
