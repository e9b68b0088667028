"""The apps that the cases run beside the fulfilment example. All end with the example's totals."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from types import new_class
from typing import Annotated, Self
from uuid import UUID

from msgspec import Struct

from processor import App, Event, Saga, Step, Timeout, Topic, handles, starts
from processor.avro import decimal
from processor.examples.fulfilment import Fulfilment, OrderFulfilled

entries = Topic("entries", partitioned_by_tenant=True)
pongs, invoices = Topic("pongs"), Topic("invoices")
Money = Annotated[Decimal, decimal(12, 2)]


class Pong(Event, type="pongs.pong.v1", topic=pongs):
    order_id: str
    payments: int = 0
    amount_cents: int = 0


class Waited(Timeout, name="waited"): ...


def _echo(pings: Topic) -> type[Saga]:
    class Ping(Event, type="pings.ping.v1", topic=pings):
        order_id: str
        wait_ms: int

    class Echo(Saga, name="benchmarks.echo", id="order_id"):
        """Answers a ping at once, or from a timeout."""

        @starts()
        @classmethod
        def hear(cls, ping: Ping, step: Step[Pong]) -> Self:
            if ping.wait_ms:
                step.schedule(Waited(), at=step.time + timedelta(milliseconds=ping.wait_ms))
            else:
                cls().answer(Waited(), step)
            return cls()

        @handles()
        def answer(self, _: Waited, step: Step[Pong]) -> None:
            step.emit(Pong(step.business_id))
            step.complete()

    return Echo


class Entry(Event, type="entries.entry.v1", topic=entries):
    order_id: str
    amount_cents: int


class Tally(Saga, name="benchmarks.tally", id="order_id"):
    """Adds up ten entries."""

    count: int = 0
    cents: int = 0

    @handles(or_start=True)
    def add(self, entry: Entry, step: Step[OrderFulfilled]) -> None:
        self.count += 1
        self.cents += entry.amount_cents
        if self.count == 10:
            step.emit(OrderFulfilled(entry.order_id, self.count, self.cents))
            step.complete()


class Address(Struct):
    name: str
    street: str
    city: str
    postcode: str | None
    country: str


class Line(Struct):
    sku: str
    description: str
    quantity: int
    price: Money
    discount: Money | None


class Invoice(Struct):
    number: str
    customer: UUID
    account: UUID | None
    issued: datetime
    changed: datetime | None
    due: date
    currency: str
    net: Money
    tax: Money
    gross: Money
    credit: Money | None
    rate: float
    weight: float | None
    revision: int
    priority: int | None
    reference: int | str
    channel: str
    language: str
    terms: str
    coupon: str | None
    notes: str | None
    gift: bool
    exempt: bool
    seller: Address
    buyer: Address
    delivery: Address | None
    tags: list[str]
    attributes: dict[str, str]
    signature: bytes
    lines: list[Line]


class InvoiceRevised(Event, type="invoices.revised.v1", topic=invoices):
    order_id: str
    invoice: Invoice


class Billing(Saga, name="benchmarks.billing", id="order_id"):
    """Keeps the latest of three revisions of an invoice, and adds their last lines up."""

    latest: Invoice | None = None
    revisions: int = 0
    total: Decimal = Decimal(0)

    @handles(or_start=True)
    def revise(self, event: InvoiceRevised, step: Step[OrderFulfilled]) -> None:
        self.latest = event.invoice
        self.revisions += 1
        self.total += event.invoice.lines[-1].price
        if self.revisions == 3:
            step.emit(OrderFulfilled(event.order_id, self.revisions, int(self.total * 100)))
            step.complete()


def _fulfilment(name: str, spread: bool = False) -> type[Saga]:
    return new_class(name.title(), (Fulfilment,), {"name": f"benchmarks.{name}", "id": "order_id", "spread": spread})


probed = App("probed", sagas=[Fulfilment, _echo(Topic("pings"))])
partitioned = App("partitioned", sagas=[Tally, _echo(Topic("pings", partitioned_by_tenant=True))])
wide = App("wide", sagas=[Billing])
spread = App("spread", sagas=[_fulfilment("spread", spread=True)])
five = App("five", sagas=[_fulfilment(f"copy{number}") for number in range(5)])
