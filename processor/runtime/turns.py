"""One home's turn at the agent: some slices of its records, and some of the instances that are due."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import TracebackType

from processor.core.instance import Record
from processor.engine.batch import Batch
from processor.runtime.home import LARGEST_SLICE, SMALLEST_SLICE, Home
from processor.runtime.merge import Slice, next_slice

RETRY_MS = 200
SLICES = 6
WOKEN = 500  # So that a flood of timeouts leaves room for events.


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
        elif error is None:
            self.done.set_result(None)
        return isinstance(error, Exception)

    def slices(self, batch: Batch) -> Iterator[list[Record]]:
        """Slices are small enough to stay in the processor's cache. The caller reports on each with `applied`."""
        for left in reversed(range(SLICES)):
            if not self.slice.records:
                return
            yield self.slice.records
            if batch.effects.full or batch.waits_for or not left:
                return
            self.slice = next_slice(self.home.feeds, self.home.slice_size, self.now)

    def applied(self, count: int, waits_for: str | None) -> None:
        """Slices grow while they go through whole, and shrink when records are large or steps slow."""
        home, whole = self.home, count == len(self.slice.records)
        self.slice.drop(count)
        home.slice_size = min(LARGEST_SLICE, 2 * home.slice_size) if whole else max(SMALLEST_SLICE, count // 4)
        home.waits_for, home.retry_at = waits_for, 0 if waits_for is None else self.now + RETRY_MS

    def due(self, batch: Batch) -> Iterator[tuple[bytes, list[bytes]]]:
        """Chunks of the index. There is always room for one, so that no flood of events starves the timeouts."""
        woken = 0
        while woken < WOKEN and (shelf := self.home.shelf_due()) and not (woken and batch.effects.full):
            chunk, identities = shelf.take()
            woken += len(identities) + 10
            yield chunk, identities
