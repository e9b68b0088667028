"""What the cases of one run share: the options, the services and the race's figures."""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from benchmarks.traffic import Traffic
from processor.devstack import Kafka, Registry


class FailedError(Exception):
    """The job was not done, or not done right, so there is nothing to time."""


@dataclass
class Bench:
    cleanup: ExitStack
    scale: float = 1
    wrap: list[str] = field(default_factory=list)
    peers: bool = False
    rounds: int = 1
    race: dict[str, float] | None = None  # The product's figures, once it has raced in this run.

    def scaled(self, count: float) -> int:
        return max(1, round(count * self.scale))

    def seconds(self, full: float) -> float:
        return min(full, max(2, full * self.scale))

    def traffic(self, seed: object = 1) -> Traffic:
        return Traffic(self.registry.url, seed)

    @cached_property
    def folder(self) -> Path:
        return Path(self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="saga-bench-")))

    @cached_property
    def kafka(self) -> Kafka:
        return self.cleanup.enter_context(Kafka(self.folder / "kafka", settings={"log.segment.delete.delay.ms": 0}))

    @cached_property
    def registry(self) -> Registry:
        return self.cleanup.enter_context(Registry(self.folder / "registry"))
