"""Remembers, across a restart, a step that the watchdog could not end: one stuck in C, or that swallows everything.

Only a restart ends such a step. Without this, the next process would meet it again, and so for ever.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import structlog
from xxhash import xxh3_128_hexdigest

from processor.core.cause import Cause
from processor.core.errors import StepError
from processor.core.instance import Instance
from processor.core.plan import Action
from processor.core.stepping import Stepper

LOOK_SECONDS = 1.0
PREFIX = "hung-"

log = structlog.get_logger(__name__)


def watch_for_hangs(folder: Path, running: Callable[[], Cause | None], seconds: float) -> None:
    """Marks a step that outlives the step timeout twice over. It counts looks, since the process may be frozen."""

    def watch() -> None:
        seen, looks, mark = None, 0, None
        while True:
            time.sleep(LOOK_SECONDS)
            looks, seen = looks + 1 if (cause := running()) is seen else 0, cause
            with suppress(OSError):  # On a full disk, the step is met again.
                if mark is not None and not looks:
                    mark.unlink(missing_ok=True)
                    mark = None
                elif mark is None and cause is not None and looks * LOOK_SECONDS > 2 * seconds:
                    (mark := folder / _name(cause)).touch()
                    log.error(
                        "A step cannot be interrupted. Restart this worker: it will then suspend that instance.",
                        saga=cause.name.saga,
                        input=cause.route.name,
                    )

    threading.Thread(target=watch, name="hangs", daemon=True).start()


def failing_hung_steps(stepper: type[Stepper], folder: Path) -> type[Stepper]:
    """A stepper that fails each marked step once, without running it. A retry runs it again."""
    if not (marks := {path.name for path in folder.glob(f"{PREFIX}*")}):
        return stepper

    class Wary(stepper):  # type: ignore[valid-type,misc]
        def run(self, instance: Instance, cause: Cause, action: Action, starting: bool) -> bool:
            if marks and (name := _name(cause)) in marks:
                marks.remove(name)
                (folder / name).unlink(missing_ok=True)
                action = replace(action, call=_fail)
            return bool(super().run(instance, cause, action, starting))

    return Wary


def _fail(*_: object) -> NoReturn:
    raise StepError("The step hung until its worker was restarted. A step does no I/O, and lets exceptions pass.")


def _name(cause: Cause) -> str:
    return PREFIX + xxh3_128_hexdigest(cause.name.identity + cause.claim)
