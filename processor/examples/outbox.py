"""Asks for an order's payment, and reads both from the topics of Debezium's outbox event router.

The router needs `table.fields.additional.placement=type:header:eventType`, since by default it sends no type.
"""

from datetime import timedelta
from decimal import Decimal
from typing import Self

from msgspec import Struct

from processor import App, Event, Saga, Step, Timeout, Topic, handles, header, starts


def outbox(aggregate: str) -> Topic:
    # The header `id` is the outbox row's, so the copies that a restarted connector sends count once.
    name, kind, row = f"outbox.event.{aggregate}", header("eventType"), header("id")
    return Topic(name, format="json", start="now", tenant=None, type=kind, event_id=row)


orders, payments = outbox("order"), outbox("payment")
requests = Topic("checkout.requests", format="json", tenant=None)


class Line(Struct, frozen=True, rename="camel"):
    total_price: Decimal


class OrderCreated(Event, type="OrderCreated", topic=orders, rename="camel"):
    id: int
    customer_id: int
    line_items: list[Line]


class PaymentSettled(Event, type="PaymentSettled", topic=payments, rename="camel"):
    order_id: int


class RequestPayment(Event, type="checkout.request-payment.v1", topic=requests, rename="camel"):
    order_id: int
    customer_id: int
    amount: Decimal


class CancelOrder(Event, type="checkout.cancel-order.v1", topic=requests, rename="camel"):
    order_id: int


class Unpaid(Timeout, name="unpaid"): ...


class Checkout(Saga, name="checkout.payment"):
    order_id: int

    @starts(id="id")
    @classmethod
    def request(cls, order: OrderCreated, step: Step[RequestPayment]) -> Self:
        amount = sum((line.total_price for line in order.line_items), Decimal(0))
        step.emit(RequestPayment(order.id, order.customer_id, amount))
        step.schedule(Unpaid(), after=timedelta(minutes=30))
        return cls(order.id)

    @handles(id="order_id")
    def settle(self, _: PaymentSettled, step: Step) -> None:
        step.complete("paid")

    @handles()
    def cancel(self, _: Unpaid, step: Step[CancelOrder]) -> None:
        step.emit(CancelOrder(self.order_id))
        step.complete("unpaid")


app = App("checkout", sagas=[Checkout])
