"""A saga that charges through another team's JSON topic, retries with backoff and refunds what comes too late."""

from datetime import timedelta
from decimal import Decimal
from typing import Self
from uuid import UUID

from processor import KEY, OFFSET, App, Event, Saga, Step, Timeout, Topic, fixed, handles, header, starts, unmatched

orders = Topic("orders")
commands = Topic("psp.commands")
replies = Topic(
    "psp.replies", start="now", format="json", tenant=header("org"), type=fixed("psp.reply"), event_id=OFFSET
)


class Placed(Event, type="orders.placed.v1", topic=orders):
    order_id: str
    total: Decimal


class Reply(Event, type="psp.reply", topic=replies):
    approved: bool


class Charge(Event, type="psp.charge.v1", topic=commands, key="order_id"):
    order_id: str
    amount: Decimal
    idempotency_key: UUID


class Refund(Event, type="psp.refund.v1", topic=commands, key="order_id"):
    order_id: str


class NoReply(Timeout, name="no-reply"):
    attempt: int


class Expired(Timeout, name="expired"): ...


class Collect(Saga, name="billing.collect", id="order_id", hold=timedelta(hours=1)):
    charge: Charge

    @starts()
    @classmethod
    def start(cls, placed: Placed, step: Step[Charge]) -> Self:
        saga = cls(Charge(placed.order_id, placed.total, step.new_id()))
        step.schedule(Expired(), at=step.time + timedelta(days=3))
        saga.ask(0, step)
        return saga

    def ask(self, attempt: int, step: Step[Charge]) -> None:
        step.emit(self.charge, headers={"reply-to": replies.name})
        step.schedule(NoReply(attempt), after=timedelta(seconds=20 << attempt), key="reply")

    @handles()
    def retry(self, silence: NoReply, step: Step[Charge]) -> None:
        self.ask(silence.attempt + 1, step)

    @handles(id=KEY)
    def settle(self, reply: Reply, step: Step) -> None:
        step.complete("paid" if reply.approved else "declined")

    @handles()
    def give_up(self, _: Expired, step: Step) -> None:
        step.complete("abandoned")

    @unmatched(id=KEY)
    @classmethod
    def stray(cls, reply: Reply, step: Step[Refund]) -> None:
        if reply.approved and step.outcome != "paid":
            step.emit(Refund(step.business_id))


app = App("billing", sagas=[Collect])
