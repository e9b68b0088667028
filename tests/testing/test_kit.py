from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from processor import (
    KEY,
    OFFSET,
    RECORD_NAME,
    App,
    Event,
    Saga,
    SagaError,
    Step,
    Timeout,
    Topic,
    fixed,
    handles,
    header,
)
from processor.examples import fulfilment
from processor.examples.fulfilment import Fulfilment, OrderCancelled, OrderFulfilled, OrderPlaced, PaymentReceived
from processor.testing import Pending, StepFailedError
from tests.testing import collect
from tests.testing.collect import Charge, Collect, Expired, NoReply, Placed, Refund, Reply


@pytest.fixture
def shop(saga_kit):
    return saga_kit(fulfilment.app)


@pytest.fixture
def billing(saga_kit):
    return saga_kit(collect.app)


def test_chained_timeouts_fire_in_order_each_at_its_own_time(billing):
    [charge] = billing.send(Placed("o", Decimal("9.90")))
    assert billing.advance(seconds=19.999) == []
    assert billing.advance(to=billing.started + timedelta(seconds=140)) == [charge] * 3
    assert [(each.sent - billing.started).seconds for each in billing.emissions] == [0, 20, 60, 140]
    assert billing.instance(Collect, "o").timeouts == [
        Pending(NoReply(3), billing.now + timedelta(seconds=160), "reply"),
        Pending(Expired(), billing.started + timedelta(days=3)),
    ]


def test_an_emission_shows_its_key_tenant_and_headers(billing):
    billing.send(Placed("o", Decimal(1)), tenant="globex", id="placed", correlation_id="basket")
    [emission] = billing.emissions
    assert (emission.topic, emission.key, emission.tenant) == ("psp.commands", "o", "globex")
    wanted = {"reply-to": "psp.replies", "ce_causationid": "placed", "ce_correlationid": "basket"}
    assert wanted.items() <= emission.headers.items()
    assert billing.instance(Collect, "o").state == Collect(emission.event)


def test_an_approval_is_refunded_unless_it_paid_the_order(billing):
    billing.send(Placed("paid", Decimal(1)), Placed("abandoned", Decimal(2)))
    assert billing.send(Reply(True), Reply(True), key="paid") == []
    billing.advance(days=3)
    assert billing.send(Reply(True), key="abandoned") == [Refund("abandoned")]
    billing.send(Reply(True), key="unknown")
    assert billing.advance(hours=2) == [Refund("unknown")]
    assert [each.outcome for each in billing.instances()] == ["paid", "abandoned", "never-started"]


def test_after_downtime_a_reply_is_waited_for_from_when_the_request_left(billing):
    with billing.downtime():
        assert billing.send(Placed("o", Decimal(1))) + billing.advance(hours=1) == []
    assert len(billing.emitted(Charge)) == 1
    dues = [each.due for each in billing.instance(Collect, "o").timeouts]
    assert dues == [billing.now + timedelta(seconds=20), billing.started + timedelta(days=3)]


def test_a_failing_step_raises_with_its_traceback_and_the_kit_goes_on(shop):
    with pytest.raises(StepFailedError, match=r"(?s)in pay.*ValueError: A payment cannot be negative"):
        shop.send(OrderPlaced("o", 1, 60), PaymentReceived("o", -1), PaymentReceived("o", 5))
    order = shop.instance(Fulfilment, "o")
    assert (order.status, order.queued, order.failure.kind) == ("suspended", 2, "ValueError")
    with pytest.raises(StepFailedError):
        order.retry()
    assert order.skip() == [OrderFulfilled("o", 1, 5)]
    assert [(each.reason, each.event) for each in shop.dead_letters] == [("skipped", PaymentReceived("o", -1))]


def test_bytes_that_cannot_be_read_become_a_dead_letter(billing):
    billing.send_raw(collect.replies, b'{"approved": "maybe"}', key=b"o", headers={"org": "acme"})
    billing.send_raw(collect.replies, b'{"approved": true}', key=b"o")
    found = [(each.reason, each.event) for each in billing.dead_letters]
    assert found == [("unreadable", None), ("missing-header", Reply(True))]


def test_a_producers_own_class_is_resolved_against_the_apps_schema(shop):
    class Richer(Event, type="payments.payment-received.v1", topic=fulfilment.payments):
        note: str
        amount_cents: int
        order_id: str

    assert shop.send(OrderPlaced("o", 1, 60), Richer("thanks", 5, "o")) == [OrderFulfilled("o", 1, 5)]


def test_a_fork_has_its_own_future(shop):
    shop.send(OrderPlaced("o", 1, 60))
    twin = shop.fork()
    assert twin.advance(minutes=1) == [OrderCancelled("o", 0, 0)]
    shop.send(PaymentReceived("o", 5))
    assert shop.emitted() == [OrderFulfilled("o", 1, 5)]


CONVENTIONS = [
    {"format": "json"},
    {"format": "cloudevents-json"},
    {"subjects": "topic", "tenant": None},
    {"tenant": header("org"), "type": header("kind"), "event_id": header("mid"), "source": fixed("erp")},
    {"tenant": KEY, "type": fixed("com.acme.Ping"), "event_id": OFFSET},
    {"tenant": "org", "type": RECORD_NAME, "event_id": "number"},
    {"format": "json", "tenant": fixed("one"), "type": "kind", "event_id": KEY},
    {"partitioned_by_tenant": True, "lateness": timedelta(hours=1)},
]


@pytest.mark.parametrize("conventions", CONVENTIONS, ids=str)
def test_events_go_in_out_and_back_in_under_any_conventions(saga_kit, conventions):
    class Ping(Event, type="com.acme.Ping", topic=Topic("pings", **conventions)):
        id: int
        number: int
        org: str = "acme"
        kind: str = "com.acme.Ping"

    class Counter(Saga, name="counter", id="id"):
        count: int = 0

        @handles(or_start=True)
        def on(self, ping: Ping, step: Step[Ping]) -> None:
            self.count += 1
            if ping.number < 3:
                step.emit(Ping(ping.id, ping.number + 1))

    kit = saga_kit(App("pings", sagas=[Counter]))
    assert kit.send(Ping(7, 1)) == [Ping(7, 2), Ping(7, 3)]
    assert kit.instance(Counter, 7).state.count == 3


def test_a_topics_lateness_holds_timeouts_back(saga_kit):
    class Mirrored(Event, type="mirrored", topic=Topic("mirror", lateness=timedelta(minutes=5))):
        id: str

    class Waiter(Saga, name="waiter", id="id"):
        @handles(or_start=True)
        def on(self, _: Mirrored, step: Step) -> None:
            step.schedule(Expired(), after=timedelta(minutes=1))

        @handles()
        def end(self, _: Expired, step: Step) -> None:
            step.complete()

    kit = saga_kit(App("waiting", sagas=[Waiter]))
    kit.send(Mirrored("w"))
    kit.advance(hours=1)
    assert kit.history[-1].at - kit.history[0].at == 6 * 60_000


MISTAKES = {
    "Send it with key=": lambda kit: kit.send(Reply(True)),
    "does not read the topic psp.commands": lambda kit: kit.send(Refund("o")),
    "is not an event": lambda kit: kit.send(Expired()),
    "cannot be sent": lambda kit: kit.send(Placed("o", None)),
    "Call advance": lambda kit: kit.send(Placed("o", Decimal(1)), at=kit.now + timedelta(1)),
    "has no unit": lambda kit: kit.advance(5),
    "cannot go back": lambda kit: kit.advance(seconds=-1),
    "naive datetime": lambda kit: kit.advance(to=datetime(2040, 1, 1)),
    "Its instances: billing.collect 'o' of 'a'": lambda kit: kit.instance(Collect, "typo"),
    "Say which, with tenant=": lambda kit: kit.instance(Collect, "o"),
    "no failed step to retry": lambda kit: kit.instance(Collect, "o", "a").retry(),
    "the same name": lambda kit: kit.deploy(fulfilment.app),
}


@pytest.mark.parametrize("remedy", MISTAKES)
def test_a_mistake_in_a_test_is_named(billing, remedy):
    for tenant in "ab":
        billing.send(Placed("o", Decimal(1)), tenant=tenant)
    with pytest.raises(SagaError, match=remedy):
        MISTAKES[remedy](billing)


def test_the_history_has_the_timeouts_that_each_step_set_and_cancelled(saga_kit):
    class Pinged(Event, type="pinged", topic=Topic("pings")):
        id: str
        seconds: int

    class Quiet(Timeout, name="quiet"): ...

    class Watch(Saga, name="watch", id="id"):
        @handles(or_start=True)
        def ping(self, pinged: Pinged, step: Step) -> None:
            if pinged.seconds:
                step.schedule(Quiet(), after=timedelta(seconds=pinged.seconds), key="k")
            else:
                step.cancel("k")

        @handles()
        def expire(self, quiet: Quiet, step: Step) -> None: ...

    kit = saga_kit(App("watching", sagas=[Watch]))
    for seconds in (5, 9, 0, 0):
        kit.send(Pinged("a", seconds))
    now = kit.history[0].at
    assert [list(entry.timeouts) for entry in kit.history] == [
        [("quiet", "k", now + 5000)],
        [("quiet", "k", now + 9000)],
        [("quiet", "k", None)],
        [],
    ]


def test_the_history_has_an_input_as_it_came_though_its_step_changed_it(saga_kit):
    class Filled(Event, type="filled", topic=Topic("baskets")):
        id: str
        lines: list[str]

    class Basket(Saga, name="basket", id="id"):
        lines: list[str] = []

        @handles(or_start=True)
        def fill(self, filled: Filled, step: Step) -> None:
            self.lines = filled.lines
            self.lines.append("gift")

    kit = saga_kit(App("baskets", sagas=[Basket]))
    kit.send(Filled("a", ["book"]))
    assert kit.instance(Basket, "a").state.lines == ["book", "gift"]
    assert kit.history[0].payload == {"id": "a", "lines": ["book"]}
