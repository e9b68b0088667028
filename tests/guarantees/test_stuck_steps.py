import time
from contextlib import suppress
from typing import Self

from processor import App, Event, Saga, Step, Topic, starts


class Asked(Event, type="stuck.asked.v1", topic=Topic("asks")):
    name: str


class Answered(Event, type="stuck.answered.v1", topic=Topic("answers")):
    name: str


class Stubborn(Saga, name="stubborn", id="name"):
    @starts()
    @classmethod
    def answer(cls, asked: Asked, step: Step[Answered]) -> Self:
        while asked.name == "stuck":
            with suppress(BaseException):
                time.sleep(1000)
        step.emit(Answered(asked.name))
        return cls()


app = App("stuck", sagas=[Stubborn])


def test_9_a_step_that_cannot_be_interrupted_suspends_its_instance_after_a_restart(world):
    world.app = f"{__name__}:app"
    world.provision(homes=1)
    [worker] = world.start(env={"SAGA_STEP_TIMEOUT_SECONDS": "0.5"})
    world.send(Asked("stuck"), Asked("next"))
    world.until(lambda: "cannot be interrupted" in worker.output(), "the step to be marked")
    worker.kill()
    worker.start()
    assert [each.data for each in world.expect("answers", 1, seconds=40)] == [{"name": "next"}]
    shown = world.saga("show", world.app, "--saga", "stubborn", "--tenant", "acme", "--id", "stuck", "--json").stdout
    assert "suspended" in shown
    assert "hung until its worker was restarted" in shown
