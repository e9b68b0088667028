"""Logs what a committed transaction held that an operator should know of."""

import time
from collections import Counter
from typing import Any

import faust
import structlog

QUIET_SECONDS = 10

log = structlog.get_logger(__name__)


class Troubles(faust.Sensor):
    """Sums failures and dead letters up, so that a bad release does not flood the log."""

    def __post_init__(self) -> None:
        self._failures: Counter[tuple[str, str, str]] = Counter()
        self._refusals: Counter[str] = Counter()
        self._logged = -float("inf")

    def on_commit_completed(self, consumer: Any, state: Any) -> None:
        for load in consumer.loads if consumer.committed else ():
            if load.effects.failures or load.effects.refusals:
                self._failures += load.effects.failures
                self._refusals += load.effects.refusals
        if (self._failures or self._refusals) and time.monotonic() - self._logged > QUIET_SECONDS:
            for (saga, name, error), count in self._failures.items():
                log.warning(
                    "Steps failed, and their instances are suspended.", saga=saga, input=name, error=error, count=count
                )
            for reason, count in self._refusals.items():
                log.warning("Records were dead-lettered.", reason=reason, count=count)
            self._failures, self._refusals, self._logged = Counter(), Counter(), time.monotonic()
