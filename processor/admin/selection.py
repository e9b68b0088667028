"""Lists what a bulk action is for, all before it acts: an instance that fails again meanwhile is not taken twice."""

from collections.abc import Iterator

from msgspec.structs import replace

from processor.admin.timeline import error_of
from processor.admin.views import Cause, Mending, Selection, Target, moment
from processor.mirror.queries import Queries
from processor.mirror.search import START, Cursor, Filter, Found

PAGE = 10_000


def select(mirror: Queries, sagas: list[str], action: Mending, wanted: Filter, notes: list[str]) -> Selection:
    fitting = ("waiting", "running", "suspended") if action == "terminate" else ("suspended",)
    wanted = replace(wanted, statuses=tuple(status for status in wanted.statuses if status in fitting))
    targets: dict[Target, tuple[Target, str | None, int]] = {}
    causes: dict[tuple[str, str, str], Cause] = {}
    for found in _matches(mirror, sagas, wanted):
        target, failure = Target(found.saga, found.tenant, found.business_id), found.instance.failure
        targets[target] = target, failure.id if failure else None, found.instance.run
        if failure is not None:
            key, at = (found.saga, failure.input, failure.kind), moment(failure.at)
            cause = causes.setdefault(key, Cause(*key, 0, error_of(found.instance) or "", at, at))
            cause.count, cause.first, cause.last = cause.count + 1, min(cause.first, at), max(cause.last, at)
    oldest_first = list(targets.values())[::-1]
    return Selection(action, oldest_first, sorted(causes.values(), key=lambda each: -each.count), notes)


def _matches(mirror: Queries, sagas: list[str], wanted: Filter) -> Iterator[Found]:
    cursor: Cursor | None = START
    while cursor is not None:
        page, cursor = mirror.search(sagas, wanted, cursor, PAGE)
        yield from page
