"""Charges at 09:00 on the subscriber's day of each month, in their time zone, and duns before it lets them go."""

from calendar import monthrange
from datetime import date, datetime, timedelta
from typing import Self
from zoneinfo import ZoneInfo

from processor import App, Event, Saga, Step, Timeout, Topic, handles, starts, unmatched

subscriptions, charges, results = Topic("subscriptions"), Topic("charges"), Topic("charge-results")

DUNNING = (timedelta(days=3), timedelta(days=5), timedelta(days=7))  # How long each attempt to charge is given.


class Subscribed(Event, type="subscriptions.subscribed.v1", topic=subscriptions):
    subscription_id: str
    price_cents: int
    time_zone: str


class Unsubscribed(Event, type="subscriptions.unsubscribed.v1", topic=subscriptions):
    subscription_id: str


class PaymentReminder(Event, type="subscriptions.payment-reminder.v1", topic=subscriptions):
    subscription_id: str
    invoice: str


class SubscriptionEnded(Event, type="subscriptions.ended.v1", topic=subscriptions):
    subscription_id: str
    reason: str


# The payment service collects each invoice at most once, however often it is asked.
class Charge(Event, type="charges.charge.v1", topic=charges):
    subscription_id: str
    invoice: str
    amount_cents: int


class Refund(Event, type="charges.refund.v1", topic=charges):
    subscription_id: str
    invoice: str


class Paid(Event, type="charges.paid.v1", topic=results):
    subscription_id: str
    invoice: str


class Renewal(Timeout, name="renewal"): ...


class StillUnpaid(Timeout, name="still-unpaid"):
    attempts: int


class Subscription(Saga, name="billing.subscription", id="subscription_id"):
    price_cents: int
    time_zone: str  # By name: a stored datetime keeps only its offset.
    since: date
    months: int = 0  # Paid so far.
    owed: Charge | None = None
    leaving: bool = False

    @starts()
    @classmethod
    def subscribe(cls, event: Subscribed, step: Step[Charge]) -> Self:
        saga = cls(event.price_cents, event.time_zone, step.time.astimezone(ZoneInfo(event.time_zone)).date())
        saga.invoice(step)
        return saga

    @handles()
    def renew(self, _: Renewal, step: Step[Charge | SubscriptionEnded]) -> None:
        if self.leaving:
            self.end("unsubscribed", step)
        else:
            self.invoice(step)

    @handles()
    def settle(self, paid: Paid, step: Step) -> None:
        if self.owed and paid.invoice == self.owed.invoice:
            self.owed = None
            self.months += 1
            step.cancel("dunning")
            step.schedule(Renewal(), at=self.renewal())

    @handles()
    def dun(self, unpaid: StillUnpaid, step: Step[Charge | PaymentReminder | SubscriptionEnded]) -> None:
        assert self.owed is not None, "paying cancels this timeout"
        if self.leaving or unpaid.attempts == len(DUNNING):
            self.end("unpaid", step)
        else:
            step.emit(PaymentReminder(step.business_id, self.owed.invoice))
            step.emit(self.owed)
            step.schedule(StillUnpaid(unpaid.attempts + 1), after=DUNNING[unpaid.attempts], key="dunning")

    @handles()
    def unsubscribe(self, _: Unsubscribed, step: Step) -> None:
        self.leaving = True  # What is paid for runs to its end.

    @unmatched()
    @classmethod
    def refund_late(cls, paid: Paid, step: Step[Refund]) -> None:
        step.emit(Refund(paid.subscription_id, paid.invoice))

    def invoice(self, step: Step[Charge]) -> None:
        self.owed = Charge(step.business_id, str(step.new_id()), self.price_cents)
        step.emit(self.owed)
        step.schedule(StillUnpaid(1), after=DUNNING[0], key="dunning")

    def renewal(self) -> datetime:
        """Counted from the first day each time, so that the 31st comes back after February."""
        year, month = divmod(self.since.year * 12 + self.since.month - 1 + self.months, 12)
        day = min(self.since.day, monthrange(year, month + 1)[1])
        return datetime(year, month + 1, day, 9, tzinfo=ZoneInfo(self.time_zone))

    def end(self, reason: str, step: Step[SubscriptionEnded]) -> None:
        step.emit(SubscriptionEnded(step.business_id, reason))
        step.complete(reason)


app = App("billing", sagas=[Subscription])
