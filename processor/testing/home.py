"""Stands in for a worker: one home in memory, whose batches commit at once."""

from collections.abc import Sequence
from typing import Self

from processor.core.instance import Record
from processor.engine import due
from processor.engine.batch import Batch
from processor.engine.effects import Effects
from processor.engine.overlay import Changes, Overlay
from processor.engine.release import Release


class Home:
    def __init__(self, release: Release) -> None:
        self.release = release
        self.table, self.index = Overlay(), Overlay()

    def fork(self) -> Self:
        twin = type(self)(self.release)
        twin.table.changes, twin.index.changes = dict(self.table.changes), dict(self.index.changes)
        return twin

    def take(self, records: Sequence[Record], now: int, horizon: int) -> tuple[int, Effects]:
        """One batch. It takes none of the records if the first needs another release."""
        batch = self._open(now, horizon)
        return batch.take(records), self._commit(batch, now)

    def first(self, shelf: bytes) -> int:
        """When the shelf's first instances want to be woken."""
        return due.Shelf(self.index, shelf).time

    def wake(self, shelf: bytes, now: int, horizon: int) -> Effects:
        batch = self._open(now, horizon)
        batch.wake(*due.Shelf(self.index, shelf).take())
        return self._commit(batch, now)

    def unpark(self, now: int, horizon: int) -> Effects:
        """Gives all that waited for another release one more try."""
        batch, shelf = self._open(now, horizon), due.Shelf(self.index, due.PARKED)
        while shelf.time < due.NEVER:
            batch.wake(*shelf.take())
        return self._commit(batch, now)

    def _open(self, now: int, horizon: int) -> Batch:
        batch = Batch(self.release, 0, self.table)
        batch.rules.set_clocks(now, horizon)
        return batch

    def _commit(self, batch: Batch, now: int) -> Effects:
        batch.seal(now)
        _write(self.table, batch.effects.table.changes)
        _write(self.index, batch.effects.index)
        return batch.effects


def _write(store: Overlay, changes: Changes) -> None:
    for key, value in changes.items():
        if value is None:
            store.changes.pop(key, None)
        else:
            store.changes[key] = value
