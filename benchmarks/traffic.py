"""Seeded events, and the endings that they must lead to. Avro is spelled out, as a library would be the bottleneck."""

import json
import random
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

TENANTS = [b"tenant-%03d" % number for number in range(200)]
FULFILLED, CANCELLED = b"shipping.order-fulfilled.v1", b"shipping.order-cancelled.v1"
PLACED, PAID, PAID_V2 = "orders.order-placed.v1", "payments.payment-received.v1", "payments.payment-received.v2"
FIELDS: dict[str, dict[str, Any]] = {
    PLACED: {"order_id": "string", "installments": "int", "pay_within_seconds": "int"},
    PAID: {"order_id": "string", "amount_cents": "long"},
    PAID_V2: {"order_id": "string", "amount_cents": "long", "currency": "string"},
}
_NAMES = {PLACED: "orders.OrderPlacedV1", PAID: "payments.PaymentReceivedV1", PAID_V2: "payments.PaymentReceivedV2"}


class Kind(NamedTuple):
    topic: str  # As declared.
    headers: list[tuple[str, bytes]]
    frame: bytes  # A zero, and the writer schema's id.


Event = tuple[Kind, bytes, bytes, bytes]  # Then the tenant, the event's id and the Avro body.
Ending = tuple[bytes, bytes, bytes, int, int]  # Type, tenant, order, payments and cents.
Job = tuple[list[Event], list[Ending]]


def long(number: int) -> bytes:
    rest, done = (number << 1) ^ (number >> 63), b""
    while rest > 127:
        done += b"%c" % (rest & 127 | 128)
        rest >>= 7
    return done + b"%c" % rest


def string(text: bytes) -> bytes:
    return long(len(text)) + text


def dashed(digits: bytes) -> bytes:
    """32 hexadecimal digits as a UUID."""
    return b"%b-%b-%b-%b-%b" % (digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:])


def schema(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "record", "name": _NAMES[kind], "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def size(event: Event) -> int:
    """Of its record: key, value and headers."""
    kind, tenant, event_id, body = event
    headers = [*kind.headers, ("ce_id", event_id), ("ce_tenantid", tenant)]
    return len(tenant + kind.frame + body) + sum(len(name) + len(value) for name, value in headers)


class Traffic:
    def __init__(self, registry_url: str, seed: object) -> None:
        self.rng, self._registry = random.Random(str(seed)), SchemaRegistryClient({"url": registry_url})
        self._placed, self._paid, self._paid_v2 = (self.kind(kind, schema(kind, FIELDS[kind])) for kind in FIELDS)

    def kind(self, name: str, writer: dict[str, Any]) -> Kind:
        """Registers the schema of a type, whose name starts with its topic's."""
        topic = name.partition(".")[0]
        number = self._registry.register_schema(f"{topic}-{writer['name']}", Schema(json.dumps(writer), "AVRO"))
        headers = [("ce_specversion", b"1.0"), ("ce_type", name.encode()), ("ce_source", topic.encode())]
        return Kind(topic, headers, b"\0" + number.to_bytes(4))

    def new_id(self) -> bytes:
        return dashed(b"%032x" % self.rng.getrandbits(128))

    def placed(self, tenant: bytes, order: bytes, installments: int) -> Event:
        return self._placed, tenant, self.new_id(), string(order) + long(installments) + long(3600)

    def paid(self, tenant: bytes, order: bytes, cents: int) -> Event:
        return self._paid, tenant, self.new_id(), string(order) + long(cents)

    def orders(self, count: int, tenants: Sequence[bytes] = TENANTS) -> Job:
        """The race's traffic. An order is three steps: it is placed, paid once in v1 and paid once in v2.

        Payments trail their order by a random distance of up to a fifth of the run, so many instances are open at
        once. For 1% of the orders the first payment comes early, and 1% of all events are sent twice.
        """
        timeline: list[tuple[float, Event]] = []
        endings, reach, draw, euros = [], count / 5, self.rng.random, string(b"EUR")
        for at in range(count):
            tenant, order = self.rng.choice(tenants), self.new_id()
            cents = 1 + int(draw() * 99_999), 1 + int(draw() * 99_999)
            first, last = sorted([draw() * reach, draw() * reach])
            for place, event in (
                (at, self.placed(tenant, order, 2)),
                (at - first if draw() < 0.01 else at + first, self.paid(tenant, order, cents[0])),
                (at + last, (self._paid_v2, tenant, self.new_id(), string(order) + long(cents[1]) + euros)),
            ):
                timeline.append((place, event))
                if draw() < 0.01:
                    timeline.append((place + draw() * reach / 5, event))
            endings.append((FULFILLED, tenant, order, 2, sum(cents)))
        timeline.sort(key=itemgetter(0))
        return [event for _, event in timeline], endings

    def closing(self) -> Job:
        """Short orders on every partition. Sent last, their endings show that all before them has been read."""
        orders = [(tenant, self.new_id()) for tenant in TENANTS[:64]]
        events = [event for order in orders for event in (self.placed(*order, 1), self.paid(*order, 1))]
        return events, [(FULFILLED, *order, 1, 1) for order in orders]
