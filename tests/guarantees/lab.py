"""An app whose sagas do what their events tell them to, and report what they have seen."""

import os
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from processor import KEY, App, Event, Saga, Step, Timeout, Topic, handles, starts, unmatched

opens, acts, reports, handovers = Topic("opens"), Topic("acts"), Topic("reports"), Topic("handovers")
narrow, trees = Topic("narrow"), Topic("trees", format="json")
structured = Topic("structured", format="cloudevents-json")


class Open(Event, type="lab.open", topic=opens):
    case: str
    text: str = "open"
    deed: str = "nothing"
    n: int = 0


class Act(Event, type="lab.act", topic=acts):
    case: str
    text: str = "act"
    deed: str = "nothing"
    n: int = 0
    notes: list[str] = []


class Remark(Event, type="lab.remark", topic=acts):
    text: str


class Tree(Event, type="lab.tree", topic=trees):
    case: str
    branches: list["Branch"] = []


class Branch(Event, type="lab.branch", topic=trees):
    branches: list["Branch"] = []


class Wrapped(Event, type="lab.wrapped", topic=structured):
    case: str


class Report(Event, type="lab.report", topic=reports):
    case: str
    seen: list[str]
    time: int = 0
    n: int = 0


class Handover(Event, type="lab.handover", topic=handovers):
    case: str


class Parcel(Event, type="lab.parcel", topic=narrow):
    load: bytes


class Bell(Timeout, name="bell"):
    text: str
    deed: str = "nothing"
    n: int = 0


def millis(moment):
    return round(moment.timestamp() * 1000)


def ms(count):
    return timedelta(milliseconds=count)


class Case(Saga, name="lab.case", id="case", actor="lab-robot"):
    """Each step notes its input's text, reports all the notes so far, and then does the input's deed."""

    seen: list[str] = []
    count: int = 0
    ratio: float = 0.0
    notes: list[str] = []

    @starts()
    @classmethod
    def open(cls, event: Open, step: Step[Report | Act | Handover | Parcel]) -> Self:
        saga = cls()
        saga.obey(event, step)
        return saga

    @handles()
    def obey(self, event: Act | Bell, step: Step[Report | Act | Handover | Parcel]) -> None:
        self.seen = [*self.seen[-19:], event.text[:100]]
        step.emit(Report(step.business_id, list(self.seen), millis(step.time), event.n))
        do(event.deed, self, event, step)

    @handles(id=KEY)
    def remark(self, event: Remark, step: Step[Report]) -> None:
        self.seen.append(event.text)
        step.emit(Report(step.business_id, self.seen))


def do(deed, saga, event, step):
    n, text = event.n, event.text
    match deed:
        case "nothing":
            pass
        case "complete":
            step.complete(text)
        case "ring":
            step.schedule(Bell(f"bell of {text}"), at=step.time + ms(n))
        case "ring after":
            step.schedule(Bell(f"bell of {text}"), after=ms(n))
        case "ring twice":
            step.schedule(Bell("twin"), at=step.time + ms(n))
            step.schedule(Bell("twin"), at=step.time + ms(n))
        case "ring by key":
            step.schedule(Bell(f"bell of {text}"), at=step.time + ms(n), key="key")
        case "cancel":
            step.cancel("key")
        case "ring to complete" | "ring to fail until mended":
            step.schedule(Bell(text, deed.removeprefix("ring to ")), at=step.time + ms(n))
        case "ring to dawdle":
            step.schedule(Bell(text, "dawdle", n), at=step.time)
        case "ring at the ends of time":
            step.schedule(Bell("first"), at=datetime(1, 1, 2, tzinfo=UTC))
            step.schedule(Bell("last"), at=datetime(9999, 12, 31, tzinfo=UTC))
        case "report twice":
            step.emit(Report(step.business_id, [str(step.new_id())]))
        case "report and clear":
            step.emit(Report(step.business_id, saga.seen))
            saga.seen.clear()
        case "hand over":
            step.emit(Handover(step.business_id))
        case "send":
            step.emit(Parcel(os.urandom(n)))
        case "grow":
            saga.notes.append("x" * n)
        case "dawdle":
            time.sleep(n / 1000)
        case "fail until mended":
            step.schedule(Bell("bell of a step that may fail"), at=step.time + ms(n))
            if not (Path(os.environ["LAB_FOLDER"]) / step.tenant).exists():
                raise ValueError("Not mended yet.")
        case _:
            MISDEEDS[deed](saga, event, step)


def spin(*_):
    while True:
        try:  # noqa: SIM105
            sum(range(1000))
        except Exception:
            pass


def throw(error):
    raise error


def stand_still(saga, event, step):
    step.schedule(Bell("again", "stand still"), at=step.time)


def go_to_and_fro(saga, event, step):
    step.schedule(Bell("again", "go to and fro", -event.n or 1000), at=step.time + ms(event.n))


def spoil_the_input(saga, event, step):
    saga.notes = event.notes
    saga.notes.append(object())


def emit_many(step, count, event):
    for _ in range(count):
        step.emit(event)


MISDEEDS = {
    "raise": lambda *_: throw(ValueError("\udc80 and \0" * 10_000)),
    "exit": lambda *_: sys.exit(3),
    "recurse": lambda *all: MISDEEDS["recurse"](*all),
    "sleep": lambda *_: time.sleep(3600),
    "spin": spin,
    "mistype the state": lambda saga, *_: setattr(saga, "count", 1.5),
    "store infinity": lambda saga, *_: setattr(saga, "ratio", float("inf")),
    "bloat the state": lambda saga, *_: saga.notes.append("x" * (2 << 20)),
    "spoil the input": spoil_the_input,
    "emit the undeclared": lambda _, __, step: step.emit(Remark("")),
    "mistype an emission": lambda _, __, step: step.emit(Report(None, [])),
    "overflow an emission": lambda _, __, step: step.emit(Report("", [], n=2**63)),
    "bloat an emission": lambda _, __, step: step.emit(Report("x" * (2 << 20), [])),
    "emit too many bytes": lambda _, __, step: emit_many(step, 100, Report("x" * 900_000, [])),
    "emit too many": lambda _, __, step: emit_many(step, 100_001, Handover("")),
    "ring too often": lambda _, __, step: [step.schedule(Bell(""), after=ms(1)) for _ in range(10_001)],
    "end with too long an outcome": lambda _, __, step: step.complete("x" * 16_385),
    "ring beyond time": lambda _, __, step: step.schedule(Bell(""), after=timedelta(days=10**7)),
    "bloat a timeout": lambda _, __, step: [step.schedule(Bell("x" * 900_000), after=ms(1)) for _ in range(3)],
    "stand still": stand_still,
    "go to and fro": go_to_and_fro,
    "feed itself": lambda _, event, step: step.emit(event),
}


class Audit(Saga, name="lab.audit", id="case"):
    """Is fed by Case's emissions."""

    @handles(or_start=True)
    def check(self, _: Handover, step: Step[Report]) -> None:
        step.emit(Report(step.business_id, ["audited"]))


class Archive(Saga, name="lab.archive", id="case"):
    """Takes the same event as Audit, and others in JSON."""

    count: int = 0

    @handles(or_start=True)
    def file(self, _: Handover | Tree | Wrapped, step: Step[Report]) -> None:
        self.count += 1
        step.emit(Report(step.business_id, ["filed"], n=self.count))


class Arrive(Event, type="lab.arrive", topic=opens):
    case: str


class Leave(Event, type="lab.leave", topic=acts):
    case: str


class Wave(Event, type="lab.wave", topic=acts):
    case: str


class Visit(Saga, name="lab.visit", id="case", hold=timedelta(milliseconds=500)):
    @starts()
    @classmethod
    def arrive(cls, _: Arrive, step: Step[Report]) -> Self:
        step.emit(Report(step.business_id, ["arrived"]))
        return cls()

    @handles()
    def leave(self, _: Leave | Wave, step: Step[Report]) -> None:
        step.emit(Report(step.business_id, ["left"]))
        step.complete("gone")

    @unmatched()
    @classmethod
    def stray(cls, _: Leave, step: Step[Report]) -> None:
        step.emit(Report(step.business_id, [f"unmatched after {step.outcome}"], millis(step.time)))


class Flash(Event, type="lab.flash", topic=opens):
    case: str


class Fleeting(Saga, name="lab.fleeting", id="case", retention=timedelta(seconds=1), hold=timedelta(seconds=1)):
    @starts()
    @classmethod
    def flash(cls, _: Flash, step: Step[Report]) -> Self:
        step.emit(Report(step.business_id, [str(step.new_id())], n=time.time_ns() // 10**6))
        step.complete()
        return cls()


class Count(Event, type="lab.count", topic=acts):
    case: str


class Tally(Saga, name="lab.tally", id="case", spread=True):
    count: int = 0

    @handles(or_start=True)
    def add(self, _: Count, step: Step[Report]) -> None:
        self.count += 1
        step.emit(Report(step.business_id, [f"process {os.getpid()}"], n=self.count))


app = App("lab", sagas=[Case, Audit, Archive, Visit, Fleeting, Tally])
