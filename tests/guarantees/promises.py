"""Apps whose topics declare something about their records."""

from datetime import timedelta
from typing import Self

from processor import App, Event, Saga, Step, Timeout, Topic, handles, starts


class Deadline(Timeout, name="deadline"): ...


def race_on(topic):
    """The app, and its events. An instance's deadline is the time of its start."""

    class Start(Event, type="race.start", topic=topic):
        case: str

    class Finish(Event, type="race.finish", topic=topic):
        case: str

    class Ending(Event, type="race.ending", topic=Topic("reports")):
        case: str
        seen: list[str]

    class Race(Saga, name="race", id="case"):
        @starts()
        @classmethod
        def start(cls, _: Start, step: Step) -> Self:
            step.schedule(Deadline(), at=step.time)
            return cls()

        @handles()
        def end(self, winner: Finish | Deadline, step: Step[Ending]) -> None:
            step.emit(Ending(step.business_id, [type(winner).__name__]))
            step.complete()

    return App("race", sagas=[Race]), Start, Finish


by_tenant, Start, Finish = race_on(Topic("races", partitioned_by_tenant=True))
mirrored, _, _ = race_on(Topic("races", lateness=timedelta(hours=1)))
