"""Work whose time the console does not control. If it is not done in a moment, a page shows its progress."""

import secrets
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from fastapi import APIRouter, Request, Response

from processor.admin.errors import InapplicableError
from processor.admin.operator import Progress
from processor.console.answers import page
from processor.console.users import User
from processor.console.wording import link

PATIENCE = 0.12
KEPT = 4  # Of each kind, for each user.

Work = Callable[[Progress], dict[str, Any]]  # Gives the values for the job's template.

router = APIRouter()
_threads = ThreadPoolExecutor(32, "job")


class Job:
    def __init__(self, template: str, title: str, total: int | None, address: str | None, work: Work) -> None:
        self.key, self.template, self.title = secrets.token_urlsafe(), template, title
        self.done, self.total, self.address = 0, total, address
        self.outcome = _threads.submit(work, self._advance)

    def _advance(self, count: int) -> None:
        self.done += count


Kept = dict[tuple[User, str], deque[Job]]


def start(request: Request, template: str, title: str, work: Work, total: int | None = None) -> Response:
    # Reloading a page that only reads asks again. Reloading after an action must not.
    address = f"{request.scope['path']}?{request.url.query}".removesuffix("?") if request.method == "GET" else None
    job, kept = Job(template, title, total, address, work), _kept(request)
    kept.setdefault((request.state.user, template), deque(maxlen=KEPT)).append(job)
    return _answer(request, job)


def find(request: Request, key: str) -> Job | None:
    own = [job for (user, _), jobs in list(_kept(request).items()) if user == request.state.user for job in list(jobs)]
    return next((job for job in own if job.key == key), None)


@router.get("/job")
def follow(request: Request, key: str) -> Response:
    if (job := find(request, key)) is None:
        raise InapplicableError("This console no longer keeps that answer. Go back and ask again.")
    return _answer(request, job)


def _answer(request: Request, job: Job) -> Response:
    place, path = link("/job", key=job.key), (job.address or "").partition("?")[0]
    if wait([job.outcome], PATIENCE).done:
        return page(request, job.template, **job.outcome.result(), key=job.key, address=job.address or place, path=path)
    answer = page(request, "job", 202, job=job, place=place, address=job.address or place, path=path)
    answer.headers["Location"] = place
    return answer


def _kept(request: Request) -> Kept:
    kept: Kept = request.state.jobs
    return kept
