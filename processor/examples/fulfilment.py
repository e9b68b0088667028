"""Ships an order once its last installment is paid, and cancels it if that takes too long."""

from datetime import timedelta
from typing import Self

from processor import App, Event, Saga, Step, Timeout, Topic, handles, starts
from processor.avro import Int32

orders, payments, shipping = Topic("orders"), Topic("payments"), Topic("shipping")


class OrderPlaced(Event, type="orders.order-placed.v1", topic=orders):
    order_id: str
    installments: Int32
    pay_within_seconds: Int32


class PaymentReceived(Event, type="payments.payment-received.v1", topic=payments):
    order_id: str
    amount_cents: int


class PaymentReceivedV2(Event, type="payments.payment-received.v2", topic=payments):
    order_id: str
    amount_cents: int
    currency: str


class OrderFulfilled(Event, type="shipping.order-fulfilled.v1", topic=shipping):
    order_id: str
    payments: Int32
    amount_cents: int


class OrderCancelled(Event, type="shipping.order-cancelled.v1", topic=shipping):
    order_id: str
    payments: Int32
    amount_cents: int


class PaymentOverdue(Timeout, name="payment-overdue"): ...


class Fulfilment(Saga, name="shipping.fulfilment", id="order_id"):
    order_id: str
    installments: int
    payments: int = 0
    amount_cents: int = 0

    @starts()
    @classmethod
    def place(cls, order: OrderPlaced, step: Step) -> Self:
        step.schedule(PaymentOverdue(), at=step.time + timedelta(seconds=order.pay_within_seconds))
        return cls(order.order_id, order.installments)

    @handles()
    def pay(self, payment: PaymentReceived | PaymentReceivedV2, step: Step[OrderFulfilled]) -> None:
        if payment.amount_cents < 0:
            raise ValueError("A payment cannot be negative.")
        self.payments += 1
        self.amount_cents += payment.amount_cents
        if self.payments >= self.installments:
            step.emit(OrderFulfilled(self.order_id, self.payments, self.amount_cents))
            step.complete("fulfilled")

    @handles()
    def cancel(self, _: PaymentOverdue, step: Step[OrderCancelled]) -> None:
        step.emit(OrderCancelled(self.order_id, self.payments, self.amount_cents))
        step.complete("cancelled")


app = App("shipping", sagas=[Fulfilment])
