"""A saga that does whatever its input says, so that a test can write its steps as data."""

from datetime import timedelta
from functools import cache
from typing import Self

from msgspec import Struct

from processor import App, Event, Saga, Step, Timeout, Topic, handles, starts, unmatched
from processor.core.times import to_millis

inputs, outputs = Topic("inputs"), Topic("outputs")
HOLD = timedelta(seconds=20)
mended = set()  # The tags of inputs whose steps no longer fail.


class Act(Struct, frozen=True):
    verb: str  # after, at, cancel, complete or fail.
    seconds: int = 0
    key: str | None = None
    then: "list[Act]" = []  # What the timeout will do.


class Start(Event, type="start", topic=inputs):
    id: str
    tag: str = "start"
    acts: list[Act] = []


class Poke(Event, type="poke", topic=inputs):
    id: str
    tag: str = "poke"
    acts: list[Act] = []


class Caught(Event, type="caught", topic=inputs):
    """As Poke, with an unmatched step."""

    id: str
    tag: str = "caught"
    acts: list[Act] = []


class Either(Event, type="either", topic=inputs):
    """Starts or handles."""

    id: str
    tag: str = "either"
    acts: list[Act] = []


class Did(Event, type="did", topic=outputs):
    tag: str
    time: int
    steps: int  # Of this run, so far. 0 for an unmatched step.
    outcome: str | None = None


class Alarm(Timeout, name="alarm"):
    tag: str
    acts: list[Act]


@cache
def puppet(retention=None):
    """The saga's class and its app."""

    class Puppet(Saga, name="puppet", id="id", hold=HOLD, retention=retention):
        steps: int = 0
        last: str = ""

        @starts()
        @classmethod
        def start(cls, event: Start, step: Step[Did]) -> Self:
            (saga := cls()).obey(event, step)
            return saga

        @handles(or_start=True)
        def either(self, event: Either, step: Step[Did]) -> None:
            self.obey(event, step)

        @handles()
        def handle(self, event: Poke | Caught | Alarm, step: Step[Did]) -> None:
            self.obey(event, step)

        @unmatched()
        @classmethod
        def stray(cls, event: Caught, step: Step[Did]) -> None:
            step.emit(Did(event.tag, to_millis(step.time), 0, step.outcome))
            if any(act.verb == "fail" for act in event.acts) and event.tag not in mended:
                raise ValueError(event.tag)

        def obey(self, cause, step):
            self.steps, self.last = self.steps + 1, cause.tag
            step.emit(Did(cause.tag, to_millis(step.time), self.steps))
            for number, act in enumerate(cause.acts):
                alarm, span = Alarm(f"{cause.tag}.{number}", act.then), timedelta(seconds=act.seconds)
                if act.verb == "after":
                    step.schedule(alarm, after=span, key=act.key)
                elif act.verb == "at":
                    step.schedule(alarm, at=step.time + span, key=act.key)
                elif act.verb == "cancel":
                    step.cancel(act.key)
                elif act.verb == "complete":
                    step.complete(cause.tag)
                elif cause.tag not in mended:
                    raise ValueError(cause.tag)

    return Puppet, App("puppets", sagas=[Puppet])
