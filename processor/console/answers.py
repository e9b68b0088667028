"""Turns the service's results and refusals into pages and JSON."""

from typing import Any

import jinja2
import msgspec
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from processor.admin.dispatch import UnansweredError
from processor.admin.errors import ForbiddenError, InapplicableError, NotFoundError
from processor.console import wording
from processor.core.errors import SagaError
from processor.core.instance import STATUSES
from processor.kafka.cluster import KafkaTroubleError
from processor.mirror.database import PostgresTroubleError

EXPECTED = (SagaError, HTTPException, RequestValidationError, ValidationError)

_STATUSES = {
    ForbiddenError: 403,
    NotFoundError: 404,
    InapplicableError: 409,
    PostgresTroubleError: 503,
    KafkaTroubleError: 503,
    UnansweredError: 503,
}

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("processor.console"),
    autoescape=True,
    auto_reload=False,
    undefined=jinja2.StrictUndefined,
    finalize=wording.visible,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= wording.FILTERS
_templates.globals |= {"link": wording.link, "STATUSES": STATUSES}


class Refusal(msgspec.Struct):
    error: str


def compile_templates() -> None:
    for name in _templates.list_templates():
        _templates.get_template(name)


def page(request: Request, template: str, code: int = 200, **values: Any) -> Response:
    around = {"user": getattr(request.state, "user", None), "app": request.state.app, "path": request.scope["path"]}
    return HTMLResponse(_templates.get_template(f"{template}.html").render(around | values), code)


def json(result: object, code: int = 200) -> Response:
    return Response(msgspec.json.encode(result), code, media_type="application/json")


def refusal(request: Request, code: int, message: str) -> Response:
    if request.scope["path"].startswith("/api/"):
        return json(Refusal(message.encode(errors="backslashreplace").decode()), code)
    return page(request, "refusal", code, status=code, message=message)


def explain(request: Request, error: Exception) -> Response:
    if isinstance(error, SagaError):
        return refusal(request, next((c for kind, c in _STATUSES.items() if isinstance(error, kind)), 400), str(error))
    if isinstance(error, HTTPException):
        return refusal(request, error.status_code, f"{error.detail.rstrip('.')}.")
    if isinstance(error, RequestValidationError | ValidationError):
        causes = [f"{each['loc'][-1]}: {each['msg'].removeprefix('Value error, ')}." for each in error.errors()[:10]]
        return refusal(request, 400, " ".join(causes))
    return refusal(request, 500, "The console has failed. Its log has the cause.")
