import os
import signal
import subprocess
import threading

import psutil
import pytest

from processor.core.errors import SagaError
from processor.devstack import Child
from tests.devstack.processes import descendants, script, survivors

PARENT = """
import os, signal, threading, time
from processor.devstack import Child

signal.signal(signal.SIGINT, signal.default_int_handler)

def start(stopped):
    child = Child(["sh", "-c", "trap '' HUP INT TERM; sleep 100 & echo up; wait"], f"{stopped}.log")
    child.wait_until(lambda output: "up" in output, "sh")
    if stopped:
        child.signal(signal.SIGSTOP)

start(False)
thread = threading.Thread(target=start, args=[True])
thread.start()
thread.join()
print("READY")
time.sleep(100)
"""


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGINT], ids=lambda death: death.name)
def test_running_and_stopped_children_and_their_own_end_with_their_parent(tmp_path, death):
    with script(tmp_path, PARENT) as parent:
        family = descendants(parent)
        assert [process.name() for process in family].count("sleep") == 2
        parent.signal(death)
        assert survivors(family) == []


def test_a_fork_of_the_parent_does_not_keep_its_children_alive(tmp_path):
    source = PARENT.replace('print("READY")', 'if os.fork(): print("READY")')
    with script(tmp_path, source) as parent:
        family = [process for process in descendants(parent) if os.getpgid(process.pid) != os.getpgid(parent.pid)]
        assert len(family) == 6
        parent.signal(signal.SIGKILL)
        assert survivors(family) == []


def test_a_child_outlives_the_thread_that_started_it(tmp_path):
    started = []
    thread = threading.Thread(target=lambda: started.append(Child(["sleep", 100], tmp_path / "log")))
    thread.start()
    thread.join()
    with started[0] as child, pytest.raises(subprocess.TimeoutExpired):
        child.wait(0.3)


def test_a_killed_child_starts_again_and_its_log_goes_on(tmp_path):
    with Child(
        ["sh", "-c", "echo $$ $WORD; exec /bin/sleep 100"], tmp_path / "log", {**os.environ, "WORD": "up"}
    ) as child:
        child.wait_until(lambda output: "up" in output, "sh")
        first = child.pid
        child.kill()
        assert (child.alive, child.wait(0)) == (False, -signal.SIGKILL)
        child.start()
        child.wait_until(lambda output: "up" in output, "sh")
        assert child.output() == f"{first} up\n{child.pid} up\n"


def test_a_program_that_ends_while_starting_is_reported_with_its_last_words(tmp_path):
    child = Child(["sh", "-c", "echo no such setting; exit 3"], tmp_path / "log")
    with pytest.raises(SagaError, match=r"(?s)The server ended with status 3.*no such setting"):
        child.wait_until(lambda _: False, "The server")


def test_a_program_that_does_not_exist_leaves_no_guard(tmp_path):
    before = set(psutil.Process().children())
    with pytest.raises(FileNotFoundError):
        Child([tmp_path / "missing"], tmp_path / "log")
    assert set(psutil.Process().children()) <= before
