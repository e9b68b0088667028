"""A child process that cannot outlive this one.

Each program joins the process group of a guard: a shell that reads a pipe to which nobody writes. However this
process ends, the system closes the pipe, and the guard kills its group.
"""

import contextlib
import os
import pwd
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from processor.core.errors import SagaError

PathLike = str | os.PathLike[str]

_GUARD = """trap '' HUP INT QUIT TERM; read -r _
if [ "$1" != KILL ]; then kill -s "$1" 0; kill -s CONT 0; sleep 1; fi
kill -s KILL 0"""
_PATIENCE = 180
_lifeline, _held_end = os.pipe()


def _let_go_after_fork() -> None:
    # A fork that kept the pipe open would keep our children alive.
    global _lifeline, _held_end
    os.close(_lifeline)
    os.close(_held_end)
    _lifeline, _held_end = os.pipe()


os.register_at_fork(after_in_child=_let_go_after_fork)


class Child:
    """Starts `command` at once, appending its output to `log`. `env` is its whole environment, as for Popen.

    `last_signal` is for a program that has to tidy up when this process dies: SIGKILL follows a second later.
    """

    def __init__(
        self,
        command: Sequence[object],
        log: PathLike,
        env: Mapping[str, str] | None = None,
        cwd: PathLike | None = None,
        *,
        user: pwd.struct_passwd | None = None,
        last_signal: signal.Signals = signal.SIGKILL,
    ) -> None:
        self.command = [str(word) for word in command]
        self.log = Path(log)
        self._last_signal = last_signal
        self._options: dict[str, Any] = {"env": env, "cwd": cwd}
        if user:
            self._options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        self._launch()

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def pid(self) -> int:
        return self._program.pid

    @property
    def alive(self) -> bool:
        return self._program.poll() is None

    def start(self) -> None:
        """Runs the command again, unless it is still running."""
        if not self.alive:
            self.kill()
            self._launch()

    def signal(self, number: int) -> None:
        self._program.send_signal(number)

    def kill(self) -> None:
        """Sends SIGKILL to the program and to what it started, and waits for its end."""
        self._kill_group()
        self._program.kill()  # It may have left the group.
        self._program.wait()

    def wait(self, timeout: float | None = None) -> int:
        """The program's return code. Raises subprocess.TimeoutExpired if it is still running."""
        code = self._program.wait(timeout)
        self._kill_group()
        return code

    def output(self) -> str:
        """What all of its runs have printed."""
        return self.log.read_text(errors="replace")

    def wait_until(self, ready: Callable[[str], bool], name: str) -> None:
        """Waits until `ready`, given what this run has printed, is true. Fails as soon as the program ends."""
        deadline = time.monotonic() + _PATIENCE
        while not ready(self._latest_output()):
            if not self.alive:
                raise self._failure(f"{name} ended with status {self.wait()} while starting.")
            if time.monotonic() > deadline:
                raise self._failure(f"{name} did not start in {_PATIENCE} s.")
            time.sleep(0.05)

    def finish(self, problem: str) -> None:
        """Waits for the program's end, and raises `problem` with its last words unless it succeeded."""
        with self:
            if self.wait():
                raise self._failure(problem)

    def _launch(self) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            streams: dict[str, Any] = {"stdout": log, "stderr": log}
            guard = ["/bin/sh", "-c", _GUARD, "guard", self._last_signal.name.removeprefix("SIG")]
            self._guard = subprocess.Popen(guard, stdin=_lifeline, process_group=0, **streams)
            try:
                self._program = subprocess.Popen(
                    self.command, stdin=subprocess.DEVNULL, process_group=self._guard.pid, **streams, **self._options
                )
            except BaseException:
                self._kill_group()
                raise

    def _kill_group(self) -> None:
        # The group's id is ours only until the guard is reaped.
        if self._guard.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies.
                os.killpg(self._guard.pid, signal.SIGKILL)
            self._guard.wait()

    def _latest_output(self) -> str:
        return self.log.read_bytes()[self._log_start :].decode(errors="replace")

    def _failure(self, problem: str) -> SagaError:
        # The log may be in a temporary folder, so the message has to carry the cause. Stack frames would hide it.
        lines = [line for line in self._latest_output().splitlines() if not line.startswith(("\tat ", "\t... "))]
        return SagaError("\n  ".join([f"{problem} The end of {self.log}:", *(line[:400] for line in lines[-12:])]))
