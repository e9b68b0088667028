"""Lists what a bulk action is for, all before it acts: an instance that fails again meanwhile is not taken twice."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from processor.admin.timeline import error_of
from processor.admin.views import Cause, Mending, Target, moment
from processor.mirror.queries import Queries
from processor.mirror.search import START, Cursor, Filter, Found

PAGE = 5000


def select(
    mirror: Queries, sagas: list[str], action: Mending, wanted: Filter, progress: Callable[[int], None]
) -> tuple[list[tuple[Target, str | None, int]], list[Cause]]:
    """The oldest first, and the commonest cause first."""
    fitting = ("waiting", "running", "suspended") if action == "terminate" else ("suspended",)
    wanted = replace(wanted, statuses=tuple(status for status in wanted.statuses if status in fitting))
    targets: dict[Target, tuple[Target, str | None, int]] = {}
    alike: dict[tuple[str, str, str], tuple[str | None, list[int]]] = {}  # An example, and when each failed.
    for found in _matches(mirror, sagas, wanted, progress):
        target, failure = Target(found.saga, found.tenant, found.business_id), found.instance.failure
        targets[target] = target, failure.id if failure else None, found.instance.run
        if failure is not None:
            if (key := (found.saga, failure.input, failure.kind)) not in alike:
                alike[key] = error_of(found.instance), []
            alike[key][1].append(failure.at)
    causes = [
        Cause(*key, len(times), example or "", moment(min(times)), moment(max(times)))
        for key, (example, times) in alike.items()
    ]
    return list(targets.values())[::-1], sorted(causes, key=lambda each: -each.count)


def _matches(mirror: Queries, sagas: list[str], wanted: Filter, progress: Callable[[int], None]) -> Iterator[Found]:
    cursor: Cursor | None = START
    while cursor is not None:
        page, cursor = mirror.search(sagas, wanted, cursor, PAGE)
        yield from page
        progress(len(page))
