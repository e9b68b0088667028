"""Watches the processes that a test's own script starts."""

import contextlib
import sys
import time

import psutil

from processor.devstack import Child


def script(folder, source, name="script"):
    """Runs Python source, and returns once it has printed READY."""
    child = Child([sys.executable, "-uc", source], folder / f"{name}.log", cwd=folder)
    child.wait_until(lambda output: "READY" in output, name)
    return child


def descendants(child):
    return psutil.Process(child.pid).children(recursive=True)


def survivors(processes):
    """Those still running after a generous wait. They are ended, so that a failing test leaves nothing."""
    deadline = time.monotonic() + 15
    while (left := [process for process in processes if _runs(process)]) and time.monotonic() < deadline:
        time.sleep(0.02)
    for process in left:
        process.kill()
    return left


def _runs(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
