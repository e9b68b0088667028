"""Works out what the input implies, and compares. It shares no code with the engine: it imports none of the package."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

Order = tuple[str, str]  # Tenant and order id.


class Input(NamedTuple):
    """An order has installments, and a payment has cents. Every payment is sent before its order's deadline."""

    event_id: str
    tenant: str
    order_id: str
    installments: int = 0
    cents: int = 0


class Ending(NamedTuple):
    outcome: str
    payments: int
    cents: int


class Row(NamedTuple):
    status: str
    payments: int | None
    cents: int | None


@dataclass
class Observed:
    endings: list[tuple[Order, Ending]] = field(default_factory=list)
    rows: dict[Order, Row] = field(default_factory=dict)
    dead_letters: int = 0


class Count(NamedTuple):
    """None where there is nothing to count in that place."""

    name: str
    implied: int
    kafka: int | None
    postgres: int | None


def implied_by(inputs: Iterable[Input]) -> dict[Order, Ending]:
    needed, paid = dict[Order, int](), defaultdict[Order, list[int]](list)
    for each in {each.event_id: each for each in inputs}.values():
        if each.installments:
            needed[each.tenant, each.order_id] = each.installments
        else:
            paid[each.tenant, each.order_id].append(each.cents)
    return {
        order: Ending("fulfilled" if len(paid[order]) >= count else "cancelled", len(paid[order]), sum(paid[order]))
        for order, count in needed.items()
    }


def differences(implied: Mapping[Order, Ending], observed: Observed) -> list[str]:
    emitted = defaultdict[Order, list[Ending]](list)
    for order, ending in observed.endings:
        emitted[order].append(ending)
    found = [f"{observed.dead_letters:,} records were dead-lettered."] if observed.dead_letters else []
    for order in sorted({*implied, *emitted, *observed.rows}):
        due, name = implied.get(order), "/".join(order)
        if emitted[order] != ([due] if due else []):
            found.append(f"{name}: the input implies {_told(due)}, and Kafka has {_told(*emitted[order])}.")
        if (row := observed.rows.get(order)) != (Row("completed", *due[1:]) if due else None):
            found.append(f"{name}: the input implies {_told(due)}, and PostgreSQL has {_told(row)}.")
    return found


def counts(implied: Mapping[Order, Ending], observed: Observed) -> list[Count]:
    due, emitted, rows = implied.values(), [ending for _, ending in observed.endings], observed.rows.values()
    ought, was = Counter(each.outcome for each in due), Counter(each.outcome for each in emitted)
    ended = {order for order, _ in observed.endings}
    return [
        Count("orders ended", len(due), len(ended), sum(row.status == "completed" for row in rows)),
        Count("fulfilled", ought["fulfilled"], was["fulfilled"], None),
        Count("cancelled", ought["cancelled"], was["cancelled"], None),
        Count("payments counted", *(sum(each.payments or 0 for each in side) for side in (due, emitted, rows))),
        Count("cents counted", *(sum(each.cents or 0 for each in side) for side in (due, emitted, rows))),
        Count("ended twice", 0, len(emitted) - len(ended), None),
        Count("dead letters", 0, observed.dead_letters, None),
    ]


def _told(*facts: Ending | Row | None) -> str:
    return " and ".join(f"{each[0]} ({each[1]} payments, {each[2]} cents)" for each in facts if each) or "nothing"
