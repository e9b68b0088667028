"""The instances that a batch works on: read together, changed in memory, and written once each."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from processor.core.cause import Name
from processor.core.instance import READY, Instance
from processor.core.rules import Rules
from processor.engine import due
from processor.engine.effects import Effects
from processor.stored import changelog


class Slot(Struct, gc=False):
    name: Name
    instance: Instance
    status: str | None  # As stored. None if it was not.
    indexed: int | None  # The index wakes it at this time or before.
    changed: bool = False
    parked: bool = False


class Instances:
    def __init__(self, effects: Effects) -> None:
        self.effects = effects
        self.slots: dict[bytes, Slot] = {}

    def load(self, names: Iterable[Name]) -> None:
        slots, size = self.slots, 0
        wanted = {name.identity: name for name in names if name.identity not in slots}
        for name, value in zip(wanted.values(), self.effects.table.get_many(list(wanted)), strict=True):
            if value is None:
                slots[name.identity] = Slot(name, Instance(), None, None)
            else:
                instance = changelog.decode_instance(value)
                slots[name.identity] = Slot(name, instance, instance.status, instance.due)
                size += len(value)
        self.effects.grow(size)

    def one(self, name: Name) -> Slot:
        self.load([name])
        return self.slots[name.identity]

    def save(self, rules: Rules, now: int) -> Counter[tuple[str, str | None, str | None]]:
        """Gives how many instances of each saga went from one status to another."""
        changes, plans = self.effects.table.changes, self.effects.release.plans
        expiring = {name for name, plan in plans.items() if plan.retention is not None}
        dues, parked = [], []
        moves: list[tuple[str, str | None, str | None]] = []
        for identity, slot in self.slots.items():
            instance, saga = slot.instance, slot.name.saga
            if slot.changed:
                gone = saga in expiring and rules.expired(plans[saga], instance)
                changes[identity] = None if gone else changelog.encode(instance)
                if (status := None if gone else instance.status) != slot.status:
                    moves.append((saga, slot.status, status))
            if (time := instance.due) is not None and time != slot.indexed:
                if slot.parked and (time == READY or saga not in plans):
                    parked.append(identity)
                elif slot.indexed is None or slot.indexed == READY or time < slot.indexed:
                    dues.append((time, identity))
        self.effects.index |= due.chunks(dues, parked, now)
        self.slots = {}
        return Counter(moves)
