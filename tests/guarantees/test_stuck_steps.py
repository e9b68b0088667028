import ctypes
import json
import os
import signal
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
        if asked.name.startswith("deadly") and not os.environ.get("MENDED"):
            os.kill(os.getpid(), signal.SIGKILL)  # As the kernel does when the memory runs out.
        if asked.name == "greedy":
            os.write(2, b"holding the lock\n")
            ctypes.PyDLL(None).sigwait(bytes(128), bytes(8))  # Waits for no signal at all.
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


def status(world, name):
    shown = world.saga("show", world.app, "--tenant", "acme", "--id", name, "--json").stdout
    return json.loads(shown)["status"]


def test_9_steps_that_kill_their_worker_suspend_their_instances_and_run_again_on_a_retry(world):
    world.app = f"{__name__}:app"
    world.provision(homes=1).send(Asked("before"), Asked("deadly 1"), Asked("deadly 2"), Asked("next"))
    worker = world.spawn()
    for _ in range(5):  # One death that nobody watches, and two for each step.
        assert worker.wait(60) == -signal.SIGKILL
        worker.start()
    assert [each.data["name"] for each in world.expect("answers", 2)] == ["before", "next"]
    assert [status(world, name) for name in ("deadly 1", "deadly 2")] == ["suspended"] * 2

    worker.stop()
    world.start(env={"MENDED": "yes", "SAGA_STATE_DIR": str(worker.disk)})
    world.saga("retry", world.app, "--tenant", "acme", "--id", "deadly 1")
    assert [each.data["name"] for each in world.expect("answers", 3)] == ["before", "next", "deadly 1"]


def test_9_a_step_that_hangs_with_the_interpreters_lock_fails_the_probe_and_then_suspends_its_instance(world):
    world.app = f"{__name__}:app"
    world.provision(homes=1).send(Asked("greedy"), Asked("next"))
    worker = world.spawn()
    for life in (1, 2, 3):
        world.until(lambda life=life: worker.output().count("holding the lock") == life, "the step to hang")
        assert life > 1 or worker.get("/healthz")[0] is None
        worker.kill()
        worker.start()
    assert [each.data for each in world.expect("answers", 1)] == [{"name": "next"}]
    assert status(world, "greedy") == "suspended"
