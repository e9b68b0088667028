"""One home's turn at the agent: a slice of its records, and the instances that are due."""

import asyncio
from dataclasses import dataclass, field
from types import TracebackType

from processor.runtime.home import LARGEST_SLICE, SMALLEST_SLICE, Home
from processor.runtime.merge import Slice

RETRY_MS = 200
WOKEN = 1000  # Instances in one turn, so that a flood of timeouts leaves room for events.


@dataclass(slots=True)
class Turn:
    """`with turn:` reports the outcome to the pump. Faust's own acknowledgements would commit half-done work."""

    home: Home
    slice: Slice
    now: int
    done: asyncio.Future[None] = field(default_factory=asyncio.Future)

    def __enter__(self) -> None: ...

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if isinstance(error, Exception):
            self.done.set_exception(error)
        elif not self.done.done():
            self.done.set_result(None) if error is None else self.done.cancel()
        return isinstance(error, Exception)

    def applied(self, count: int, waits_for: str | None) -> None:
        """Slices grow while they go through whole, and shrink when records are large or steps slow."""
        home, whole = self.home, count == len(self.slice.records)
        self.slice.drop(count)
        home.slice_size = min(LARGEST_SLICE, 2 * home.slice_size) if whole else max(SMALLEST_SLICE, count // 4)
        if self.slice.records:
            home.waits_for, home.retry_at = waits_for, 0 if waits_for is None else self.now + RETRY_MS
