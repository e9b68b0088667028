"""What a case found, and the file that keeps the latest of each."""

import operator
import os
import platform
from pathlib import Path
from typing import Literal

import msgspec
import psutil
from msgspec import Struct

from processor.devstack.programs import KAFKA

_HOLDS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


class Row(Struct, omit_defaults=True):
    measure: str
    value: float
    unit: str
    bound: Literal["at least", "at most", "under"] | None = None
    limit: float = 0

    @property
    def measured(self) -> str:
        return amount(self.value, self.unit)

    @property
    def target(self) -> str:
        return f"{self.bound} {amount(self.limit, self.unit)}" if self.bound else ""

    @property
    def verdict(self) -> str:
        return "" if self.bound is None else "pass" if _HOLDS[self.bound](self.value, self.limit) else "miss"


class Outcome(Struct, omit_defaults=True):
    rows: list[Row]
    contestants: dict[str, dict[str, float]] = {}
    race: float | None = None  # The product's steps/s in the same run.
    scale: float = 1
    date: str = ""


class Results(Struct):
    machine: str
    cases: dict[str, Outcome]


def amount(value: float, unit: str = "") -> str:
    number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{number}{unit}" if unit in ("", "x", "%") else f"{number} {unit}"


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    model = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "")
    return (
        f"{os.cpu_count()} cores ({model or platform.machine()}) shared with the broker, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()}, "
        f"Python {platform.python_version()}, Kafka {KAFKA}"
    )


def load(path: Path) -> Results:
    return msgspec.json.decode(path.read_bytes(), type=Results)


def merge(path: Path, case: str, outcome: Outcome) -> None:
    """Figures from another machine are dropped, since they cannot be compared with this one's."""
    results = Results(machine(), {})
    if path.exists() and (earlier := load(path)).machine == results.machine:
        results = earlier
    results.cases[case] = outcome
    path.write_bytes(msgspec.json.format(msgspec.json.encode(results), indent=2) + b"\n")
