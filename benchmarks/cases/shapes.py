"""Input of other shapes than the race's.

A cost is in proportion if a step's CPU, against the race's, is at most a quarter above its record's size against the
race's.
"""

import io
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from statistics import mean
from typing import Any
from uuid import UUID

import fastavro
from confluent_kafka import murmur2

from benchmarks import traffic as wire
from benchmarks.backlog import Cost, drain, feed, warm_up
from benchmarks.bench import Bench
from benchmarks.cases.race import CPU, RECORDS, SPEED, baseline
from benchmarks.results import Outcome, Row
from benchmarks.rig import HOMES, Rig
from benchmarks.sagas import InvoiceRevised
from benchmarks.traffic import FULFILLED, TENANTS, Event, Job, Traffic, long, string
from processor.wire.avro.schemas import schema_of

SLACK = 1.25


def wide(bench: Bench) -> Outcome:
    """Events and state of 30 fields and 5 KB: nested records, lists, a map, unions, decimals and times.

    A backlog of 6,000 instances of three steps each. Every step replaces the state with its event's document.
    """
    traffic, schema = bench.traffic(), schema_of(InvoiceRevised)
    kind, bodies = traffic.kind(InvoiceRevised.__declared__.type, schema), []
    for cents in range(500):
        body = io.BytesIO()
        fastavro.schemaless_writer(body, schema, {"order_id": "", "invoice": _invoice(traffic, cents)})
        bodies.append(body.getvalue()[1:])

    def job(count: int) -> Job:
        orders = [(traffic.rng.choice(TENANTS), traffic.new_id(), traffic.rng.randrange(498)) for _ in range(count)]
        events = [(kind, t, traffic.new_id(), string(o) + bodies[c + n]) for n in range(3) for t, o, c in orders]
        return events, [(FULFILLED, tenant, order, 3, 3 * cents + 3) for tenant, order, cents in orders]

    baseline(bench)
    with Rig(bench, "wide", "benchmarks.sagas:wide") as rig:
        rig.provision().start()
        feed(rig, *job(bench.scaled(300)))
        events, expected = job(bench.scaled(6000))
        cost = drain(rig, events, expected)
    return _proportion(bench, "Wide events and state", events, len(events), cost)


def evolved(bench: Bench) -> Outcome:
    """The race's traffic, 80,000 orders, from writer schemas that have three fields which the app does not know."""
    traffic = bench.traffic()
    before, after = {"region": "string"}, {"note": ["null", "string"], "attempt": "int"}
    head, tail = string(b"eu-west"), long(1) + string(b"web shop") + long(2)
    kinds = {
        name.encode(): traffic.kind(name, wire.schema(name, before | fields | after))
        for name, fields in wire.FIELDS.items()
    }

    def job(count: int) -> Job:
        events, expected = traffic.orders(count)
        return [(kinds[dict(k.headers)["ce_type"]], t, i, head + body + tail) for k, t, i, body in events], expected

    baseline(bench)
    with Rig(bench, "evolved") as rig:
        rig.provision().start()
        feed(rig, *job(bench.scaled(10_000)))
        events, expected = job(bench.scaled(80_000))
        cost = drain(rig, events, expected)
    return _proportion(bench, "An evolved writer schema", events, 3 * len(expected), cost)


def five_sagas(bench: Bench) -> Outcome:
    """The race's traffic, 25,000 orders, for five copies of its saga: each record is five steps."""
    traffic = bench.traffic()
    baseline(bench)
    with Rig(bench, "five-sagas", "benchmarks.sagas:five") as rig:
        rig.provision().start()
        warm_up(rig, traffic, 3000, copies=5)
        events, expected = traffic.orders(bench.scaled(25_000))
        cost = drain(rig, events, expected * 5)
    return _proportion(bench, "5 sagas on one topic", events, 15 * len(expected), cost)


def uninteresting(bench: Bench) -> Outcome:
    """1.5 million records: each of the race's follows 19 of its size and tenant, of a type that the app ignores."""
    race, traffic = baseline(bench), bench.traffic()
    schema = {"type": "record", "name": "other.Noted", "fields": [{"name": "order_id", "type": "string"}]}
    kinds = {topic: traffic.kind(f"{topic}.something-else.v1", schema) for topic in ("orders", "payments")}
    events, expected = traffic.orders(bench.scaled(25_000))

    def diluted() -> Iterator[Event]:
        for event in events:
            yield from [(kinds[event[0].topic], event[1], traffic.new_id(), string(traffic.new_id()))] * 19
            yield event

    with Rig(bench, "uninteresting") as rig:
        rig.provision().start()
        warm_up(rig, traffic)
        speed = 20 * len(events) / drain(rig, diluted(), expected).wall
    return Outcome(
        [
            Row("95% of the records are of no interest", speed, "records/s"),
            Row("The same, against the race", speed / race[RECORDS], "x", "at least", 4),
        ]
    )


def forwarding(bench: Bench) -> Outcome:
    """The race's traffic, 120,000 orders, with three tenants in four written to a partition of another home."""
    race, traffic = baseline(bench), bench.traffic()
    with Rig(bench, "forwarding") as rig:
        rig.sender.partitions = {t: (murmur2(t, HOMES) + n % 4) % HOMES for n, t in enumerate(TENANTS)}
        rig.provision().start()
        warm_up(rig, traffic)
        events, expected = traffic.orders(bench.scaled(120_000))
        speed = 3 * len(expected) / drain(rig, events, expected).wall
    return Outcome(
        [
            Row("75% of the records need forwarding", speed, "steps/s"),
            Row("The same, against the race", 100 * speed / race[SPEED], "%", "at least", 60),
        ]
    )


def _proportion(bench: Bench, title: str, events: Sequence[Event], steps: int, cost: Cost) -> Outcome:
    size = mean(map(wire.size, events[:: max(1, len(events) // 1000)]))
    growth = size / mean(map(wire.size, bench.traffic().orders(300)[0]))
    dearer = cost.cpu / steps * 1e6 / baseline(bench)[CPU]
    return Outcome(
        [
            Row(title, steps / cost.wall, "steps/s"),
            Row(f"CPU per step, against the race, at {growth:.1f}x its bytes", dearer, "x", "at most", SLACK * growth),
        ]
    )


def _invoice(traffic: Traffic, cents: int) -> dict[str, Any]:
    def text(length: int) -> str:
        return traffic.rng.randbytes(length // 2).hex()

    money, moment = Decimal(cents).scaleb(-2), datetime(2026, 5, 4, 3, 2, 1, tzinfo=UTC)
    address = {"name": text(24), "street": text(32), "city": text(12), "postcode": text(6), "country": "NL"}
    lines = [
        {"sku": text(16), "description": text(170), "quantity": n, "price": money, "discount": money if n % 2 else None}
        for n in range(20)
    ]
    return {
        **{name: text(12) for name in ("number", "reference", "channel", "terms", "coupon")},
        **dict.fromkeys(("customer", "account"), UUID(traffic.new_id().decode())),
        **dict.fromkeys(("issued", "changed"), moment),
        **dict.fromkeys(("net", "tax", "gross"), money),
        **dict.fromkeys(("seller", "buyer", "delivery"), address),
        "due": date(2026, 6, 4),
        "currency": "EUR",
        "credit": None,
        "rate": 0.21,
        "weight": 1.5,
        "revision": 1,
        "priority": None,
        "language": "nl",
        "notes": text(400),
        "gift": False,
        "exempt": True,
        "lines": lines,
        "tags": [text(8) for _ in range(5)],
        "attributes": {text(8): text(16) for _ in range(5)},
        "signature": traffic.rng.randbytes(64),
    }
