"""The bars of the throughput chart."""

import math
from dataclasses import dataclass

from processor.admin.views import Minute

BARS = 96  # At most. A longer window has several minutes to a bar.


@dataclass(frozen=True)
class Chart:
    bars: list[Minute]
    minutes: int  # To a bar.
    top: int  # A round, even number that no bar exceeds.


def of(minutes: list[Minute]) -> Chart:
    size = math.ceil(len(minutes) / BARS)
    groups = [minutes[start : start + size] for start in range(0, len(minutes), size)]
    bars = [Minute(each[0].start, sum(m.steps for m in each), sum(m.failed for m in each)) for each in groups]
    highest = max(10, *(bar.steps for bar in bars))
    unit = 10 ** (len(str(highest)) - 1)
    return Chart(bars, size, math.ceil(highest / unit) * unit)
