"""What a step may do, and what fails it."""

from datetime import UTC, datetime, timedelta

import pytest

from processor import App, Event, Saga, Step, Timeout, handles
from processor.core import limits
from processor.testing import Kit
from tests.unit.puppet import Act, Caught, Did, Either, Poke, Start, inputs, outputs, puppet

HOUR = timedelta(hours=1)


class Listed(Event, type="listed", topic=outputs):
    items: list[str]


class Echo(Event, type="echo", topic=inputs):
    id: str


class Tick(Timeout, name="tick"):
    number: int = 0


class Foreign(Timeout, name="foreign"): ...


def run(on_event, on_tick=lambda saga, tick, step: None):
    class Runner(Saga, name="runner", id="id"):
        items: list[str] = []

        @handles(or_start=True)
        def on(self, event: Either | Echo, step: Step[Did | Listed | Echo]) -> None:
            return on_event(self, step)

        @handles()
        def tick(self, tick: Tick, step: Step) -> None:
            on_tick(self, tick, step)

    kit = Kit(App("running", sagas=[Runner]), strict=False)
    kit.send(Either("r"))
    kit.advance(days=1)
    return kit, kit.instance(Runner, "r")


MISUSES = {
    "without declaring it": lambda step: step.emit(Poke("r")),
    "cannot be sent": lambda step: step.emit(Did("d", "noon", 0)),
    "max.message.bytes": lambda step: step.emit(Did("x" * 2**20, 0, 0)),
    "is set for you": lambda step: step.emit(Did("d", 0, 0), headers={"ce_id": "mine"}),
    "Nothing handles Foreign": lambda step: step.schedule(Foreign(), after=HOUR),
    "either after= or at=": lambda step: step.schedule(Tick()),
    "naive datetime": lambda step: step.schedule(Tick(), at=datetime(2031, 1, 1)),
    "years 1 to 9999": lambda step: step.schedule(Tick(), after=timedelta.max),
    "could not be read back": lambda step: step.schedule(Tick("one"), after=HOUR),
    "key is a string": lambda step: step.schedule(Tick(), after=HOUR, key=1),
    "timedelta(seconds=": lambda step: step.schedule(Tick(), after=5),
    "Tick(...)": lambda step: step.schedule(Tick, after=HOUR),
    "Did(...)": lambda step: step.emit(Did),
    "the key under which": lambda step: step.cancel(Tick()),
    "outcome is a string": lambda step: step.complete(None),
    "returned a value": lambda step: Did("d", 0, 0),
    "3": lambda step: exit(3),
}


@pytest.mark.parametrize("why", MISUSES)
def test_a_step_that_misuses_its_powers_fails_and_leaves_no_trace(why):
    def misuse(saga, step):
        step.emit(Did("before", 0, 0))
        step.schedule(Tick(), after=HOUR)
        return MISUSES[why](step)

    kit, instance = run(misuse)
    assert why in instance.failure.message
    assert (kit.emitted(), instance.timeouts, instance.queued) == ([], [], 1)


def test_an_emission_is_what_it_was_when_the_step_emitted_it():
    def flush(saga, step):
        saga.items += ["tea"]
        step.emit(Listed(saga.items))
        saga.items.clear()

    assert run(flush)[0].emitted() == [Listed(["tea"])]


def test_emissions_that_feed_themselves_without_end_fail_a_step():
    kit, instance = run(lambda _, step: step.emit(Echo("r")))
    assert "End the loop" in instance.failure.message
    assert len(kit.emitted()) == limits.HOPS


@pytest.mark.parametrize("hours", [(0, 0), (-1, -1), (-1, 1)], ids=["still", "backwards", "back-and-forth"])
def test_timeouts_that_get_no_further_fail_a_step(hours):
    def again(_, tick, step):
        assert tick.number < 1000, "the loop was not noticed"
        step.schedule(Tick(tick.number + 1), at=step.time + HOUR * hours[tick.number % 2])

    assert "Move it forward" in run(lambda _, step: step.schedule(Tick(), after=HOUR), again)[1].failure.message


def test_timeouts_may_catch_up_from_the_distant_past():
    def again(saga, _, step):
        saga.items = [str(step.time.date())]
        step.schedule(Tick(), at=step.time + timedelta(days=1))

    _, instance = run(lambda _, step: step.schedule(Tick(), at=datetime(2027, 1, 1, tzinfo=UTC)), again)
    assert instance.state.items == ["2030-01-02"]


def test_a_starting_step_sees_how_the_last_run_ended():
    def note(saga, step):
        saga.items.append(str(step.outcome))
        if step.event_id == "event-1":
            step.complete("done")

    kit, instance = run(note)
    kit.send(Either("r"), Either("r"))
    assert (instance.state.items, instance.outcome) == (["done", "None"], None)


def test_an_event_stamped_at_the_deadline_beats_the_timeout_and_one_after_it_does_not(saga_kit):
    kit = saga_kit(puppet()[1])
    kit.send(Start("p", acts=[Act("after", 10)]))
    with kit.downtime():
        kit.advance(seconds=10)
        kit.send(Poke("p", "in time"))
        kit.advance(seconds=0.001)
        kit.send(Caught("p", "late"))
    assert [did.tag for did in kit.emitted()] == ["start", "in time", "start.0", "late"]
