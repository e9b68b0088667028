from datetime import UTC, datetime

import pytest

from processor.examples.subscription import (
    Charge,
    Paid,
    PaymentReminder,
    Refund,
    Subscribed,
    Subscription,
    SubscriptionEnded,
    Unsubscribed,
    app,
)
from processor.testing import Arrival, explore, in_order, maybe

SUBSCRIBED = Subscribed("s", 900, "Europe/Berlin")


@pytest.fixture
def kit(saga_kit):
    kit = saga_kit(app, start=datetime(2030, 1, 30, 23, 30, tzinfo=UTC))  # The 31st, in Berlin.
    kit.send(SUBSCRIBED)
    return kit


def pay(kit):
    return kit.send(Paid("s", kit.emitted(Charge)[-1].invoice))


def test_renewals_keep_the_day_and_the_local_hour_through_february_and_summer_time(kit):
    for _ in range(3):
        pay(kit)
        kit.advance(to=kit.instance(Subscription, "s").timeouts[0].due)
    assert [f"{each.sent:%m-%d %H:%M}" for each in kit.emissions[1:]] == ["02-28 08:00", "03-31 07:00", "04-30 07:00"]
    assert len({charge.invoice for charge in kit.emitted(Charge)}) == 4


def test_an_unpaid_invoice_is_dunned_twice_and_then_ends_the_subscription(kit):
    [charge] = kit.emitted(Charge)
    dunning = [PaymentReminder("s", charge.invoice), charge]
    assert kit.advance(days=90) == [*dunning, *dunning, SubscriptionEnded("s", "unpaid")]
    assert [(each.sent - kit.started).days for each in kit.emissions] == [0, 3, 3, 8, 8, 15]
    assert pay(kit) == [Refund("s", charge.invoice)]


def test_paying_stops_the_dunning_and_leaving_waits_for_the_end_of_the_month(kit):
    kit.advance(days=4)
    assert pay(kit) + kit.send(Unsubscribed("s")) + kit.advance(days=23) == []
    assert kit.advance(days=2) == [SubscriptionEnded("s", "unsubscribed")]


def test_in_any_order_each_payment_buys_a_month_or_is_refunded():
    def payments(event):
        if isinstance(event, Charge):
            return maybe(Arrival(Paid("s", event.invoice), id=event.invoice))

    def nothing_is_kept_for_nothing(kit):
        months = kit.instance(Subscription, "s").state.months
        assert len({paid.invoice for paid in kit.sent(Paid)}) == months + len(kit.emitted(Refund))

    events = [in_order(SUBSCRIBED, Unsubscribed("s"))]
    assert explore(app, events, replies=payments, at_end=nothing_is_kept_for_nothing, states=1000).endings
