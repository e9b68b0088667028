from datetime import timedelta
from decimal import Decimal

import pytest

from processor import KEY, App, SagaError, Step, handles, unmatched
from processor.examples import fulfilment
from processor.examples.fulfilment import OrderCancelled, OrderFulfilled, OrderPlaced, PaymentReceived
from processor.testing import Arrival, CounterexampleError, Kit, explore, in_order, maybe
from tests.testing.collect import Charge, Collect, Expired, NoReply, Placed, Refund, Reply
from tests.unit.puppet import Act, Poke, Start, puppet

Puppet, puppets = puppet()
ORDER = [OrderPlaced("o", 2, 60), PaymentReceived("o", 1), PaymentReceived("o", 2)]


def counterexample(*arguments, **options):
    with pytest.raises(CounterexampleError) as caught:
        explore(*arguments, **options)
    return caught.value


def test_an_order_is_never_both_fulfilled_and_cancelled():
    endings = set()
    found = explore(
        fulfilment.app,
        ORDER,
        always=lambda kit: len(kit.emitted()) <= 1,
        at_end=lambda kit: endings.update(kit.emitted()),
    )
    assert found.exhaustive
    assert endings == {OrderFulfilled("o", 2, 3), *(OrderCancelled("o", *paid) for paid in [(0, 0), (1, 1), (1, 2)])}


def test_it_finds_that_money_which_comes_after_the_deadline_is_neither_counted_nor_refunded():
    def every_payment_counts(kit):
        [ending] = kit.emitted()
        assert ending.amount_cents == sum(each.amount_cents for each in kit.sent(PaymentReceived))

    found = counterexample(fulfilment.app, ORDER[:2], at_end=every_payment_counts)
    assert "every_payment_counts is broken at the end" in found.problem
    assert found.moves == [
        f"{ORDER[0]} arrives",
        "0:01:00 passes, and payment-overdue fires",
        f"{ORDER[1]} arrives",
    ]
    assert found.kit.dead_letters[0].reason == "already-completed"


class Once(Collect, name="billing.collect", id="order_id"):
    @handles()
    def retry(self, silence: NoReply, step: Step) -> None: ...


class Forgetful(Once, name="billing.collect", id="order_id"):
    @unmatched(id=KEY)
    @classmethod
    def stray(cls, reply: Reply, step: Step) -> None: ...


class Patient(Once, name="billing.collect", id="order_id"):
    @handles()
    def give_up(self, _: Expired, step: Step) -> None: ...


class Nagging(Patient, name="billing.collect", id="order_id"):
    @handles()
    def retry(self, silence: NoReply, step: Step) -> None:
        step.schedule(silence, after=timedelta(days=1))


def provider(event):
    if isinstance(event, Charge):
        return maybe(*(Arrival(Reply(approved), key=event.order_id) for approved in (True, False)))


def collecting(saga, **options):
    def charged_is_paid_or_refunded(kit):
        approved = Reply(True) in kit.sent(Reply)
        return not approved or kit.instance(saga, "o").outcome == "paid" or bool(kit.emitted(Refund))

    options = {"replies": provider, "at_end": charged_is_paid_or_refunded, "copies": 0} | options
    return explore(App("billing", sagas=[saga]), [Arrival(Placed("o", Decimal(1)), tenant="globex")], **options)


def test_emissions_are_answered_for_the_tenant_that_asked():
    assert collecting(Once).exhaustive


def test_it_finds_an_approval_that_comes_after_giving_up():
    with pytest.raises(CounterexampleError, match="charged_is_paid_or_refunded") as caught:
        collecting(Forgetful)
    assert [move.rpartition(" ")[2] for move in caught.value.moves] == ["arrives", "fires", "fires", "arrives"]


def test_it_finds_that_a_copy_with_no_id_of_its_own_is_refunded_twice():
    with pytest.raises(CounterexampleError) as caught:
        collecting(Once, copies=1, always=lambda kit: len(kit.emitted(Refund)) <= 1)
    assert caught.value.moves[-1].startswith("a copy of Reply(approved=True)")


def test_it_finds_an_instance_that_can_never_end():
    with pytest.raises(CounterexampleError, match="can never end"):
        collecting(Patient)
    assert collecting(Patient, endless=[Patient]).exhaustive


def test_it_finds_an_instance_whose_timeouts_go_on_for_ever():
    with pytest.raises(CounterexampleError, match="has not ended after 30 moves"):
        collecting(Nagging, states=50, depth=30)


def test_it_finds_a_step_that_fails():
    found = counterexample(fulfilment.app, [*ORDER, PaymentReceived("o", -1)])
    assert "A payment cannot be negative" in found.problem
    assert len(found.moves) == 2


def test_events_in_order_never_change_places_and_others_do():
    def ascending(kit):
        return [did.tag for did in kit.emitted()][1:] in ([], ["1"], ["1", "2"])

    past, pokes = Kit(puppets), [Poke("p", "1"), Poke("p", "2")]
    past.send(Start("p"))
    assert explore(past, [in_order(*pokes)], always=ascending, endless=[Puppet]).exhaustive
    assert counterexample(past, pokes, always=ascending, endless=[Puppet]).moves == [f"{pokes[1]} arrives"]
    assert len(past.emitted()) == 1


def test_a_sampled_counterexample_is_shortened_and_repeats_with_its_seed():
    def four_never_follows_nine(kit):
        tags = [did.tag for did in kit.emitted()]
        return not ("9" in tags and "4" in tags[tags.index("9") :])

    events = [Start("p"), *(Poke("p", str(number)) for number in range(10))]
    first, second = (
        counterexample(puppets, events, always=four_never_follows_nine, endless=[Puppet], states=5) for _ in "12"
    )
    assert first.moves == second.moves
    assert len(first.moves) == 3


def test_a_bounded_search_says_that_it_was_one():
    assert not explore(fulfilment.app, ORDER, states=3, samples=2).exhaustive


def test_an_invariant_that_was_never_checked_does_not_pass():
    start = Start("p", acts=[Act("after", 1, then=[Act("after", 1)])])
    with pytest.raises(SagaError, match="never checked"):
        explore(puppets, [start], at_end=lambda _: False, endless=[Puppet], depth=2)
