"""State comes back as it was stored, or the step that made it fails and leaves no trace."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from typing import Literal
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from msgspec import Struct

from processor import App, Saga, Step, handles
from processor.core import limits
from processor.testing import Kit
from tests.unit.puppet import Did, Either

NAN, INFINITY, PARIS = float("nan"), float("inf"), datetime(2030, 1, 1, tzinfo=ZoneInfo("Europe/Paris"))


class Colour(Enum):
    RED = "red"


class Link(Struct):
    next: "Link | None" = None


class Longer(Link):
    more: int = 1


@dataclass
class Visit:
    at: datetime


def chain(length):
    link = None
    for _ in range(length):
        link = Link(link)
    return link


def ring():
    link = Link()
    link.next = link
    return link


def keep(kind, value):
    class Keeper(Saga, name="keeper", id="id"):
        field: kind | None = None

        @handles(or_start=True)
        def on(self, event: Either, step: Step[Did]) -> None:
            step.emit(Did(event.tag, 0, 0))
            if event.tag == "store":
                self.field = value

    kit = Kit(App("keeping", sagas=[Keeper]), strict=False)
    kit.send(Either("k", "first"), Either("k", "store"), Either("k", "last"))
    return kit, kit.instance(Keeper, "k")


KEPT = [
    (int, 2**63),
    (int, -(10**30)),
    (float, 5e-324),
    (float, 1e22),
    (str, "\0 \U0001f600 \u2028"),
    (bytes, bytes(range(256))),
    (Decimal, Decimal("0.10")),
    (UUID, UUID(int=7)),
    (date, date.min),
    (time, time(23, 59, 59, 999_999)),
    (timedelta, timedelta(days=-400, microseconds=1)),
    (datetime, datetime(2030, 1, 1, tzinfo=timezone(timedelta(hours=5, minutes=45)))),
    (datetime, datetime.max.replace(tzinfo=UTC)),
    (Colour, Colour.RED),
    (set[int], {3}),
    (tuple[int, str], (1, "a")),
    (dict[int, list[Visit]], {2: [], 1: [Visit(PARIS.astimezone(UTC))]}),
    (Link, chain(20)),
]
REFUSED = [
    (float, NAN, "finite"),
    (float, INFINITY, "finite"),
    (list[float], [NAN], "finite"),
    (dict[str, float | None], {"a": -INFINITY}, "Keeper.field.a"),
    (Decimal, Decimal("NaN"), "finite"),
    (Decimal, Decimal("sNaN"), ""),
    (Decimal, 0.1, "declared type"),
    (int, 1.5, "$.field"),
    (int, True, "$.field"),
    (int, "1", "$.field"),
    (str, UUID(int=7), "declared type"),
    (str, b"a", "declared type"),
    (str, "\ud800", "read back"),
    (str, object(), "read back"),
    (date, PARIS, "read back"),
    (Colour, "red", "declared type"),
    (Literal["a"], "b", "$.field"),
    (set[int], [1, 1], "declared type"),
    (dict[str, int], {1: 1}, "declared type"),
    (Link, Longer(), "declared type"),
    (Link, {"next": None}, "declared type"),
    (datetime, PARIS, "Europe/Paris"),
    (dict[datetime, int], {PARIS: 1}, "Europe/Paris"),
    (tuple[int, list[Visit]], (1, [Visit(PARIS)]), "Europe/Paris"),
    (Link, chain(limits.STATE_DEPTH + 1), "deep"),
    (Link, chain(5000), "read back"),
    (Link, ring(), "read back"),
    (str, "x" * limits.STATE_BYTES, "over the limit"),
]


@pytest.mark.parametrize(("kind", "value"), KEPT, ids=range(len(KEPT)))
def test_a_value_of_its_declared_type_comes_back_the_same(kind, value):
    _, instance = keep(kind, value)
    assert (instance.status, repr(instance.state.field)) == ("running", repr(value))


@pytest.mark.parametrize(("kind", "value", "why"), REFUSED, ids=range(len(REFUSED)))
def test_a_value_that_would_not_come_back_fails_its_own_step(kind, value, why):
    kit, instance = keep(kind, value)
    assert why in instance.failure.message
    assert instance.state.field is None
    assert [did.tag for did in kit.emitted()] == ["first"]
    assert [did.tag for did in instance.skip()] == ["last"]
