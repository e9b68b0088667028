"""Shows the demo: a live board on a terminal, and plain lines elsewhere."""

import time
from collections import Counter, defaultdict
from typing import Self

from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from processor.demo.checker import Count
from processor.demo.traffic import ORDERS, TENANTS

_COLUMNS = {
    "orders": "",
    "payments": "",
    "early": "cyan",
    "copies": "cyan",
    "fulfilled": "green",
    "cancelled": "yellow",
}
_BAR, _PULSE = 12, 56
_LEVELS = "▁▂▃▄▅▆▇█"
_PULSE_SECONDS, _PLAIN_SECONDS = 0.5, 3


class Screen:
    def __init__(self, console: Console) -> None:
        self.homes: dict[str, list[int]] = {}
        self.killed: str | None = None
        self._console, self._began = console, time.monotonic()
        self._tally = {tenant: Counter[str]() for tenant in TENANTS}
        self._pulse = defaultdict[int, int](int)  # Endings in each beat.
        self._first_beat: int | None = None
        self._kill_beat = -1
        self._spinner: Spinner | None = None
        self._next_line = 0.0
        self._live = Live(console=console, refresh_per_second=8, transient=True)

    def __enter__(self) -> Self:
        self._console.print(
            Text.assemble(("saga demo", "bold"), "  Orders and payments go in. Each order ends once.\n")
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def count(self, tenant: str, what: str) -> None:
        self._tally[tenant][what] += 1
        if self._first_beat is None:
            self._first_beat = self._beat()
        if what in ("fulfilled", "cancelled"):
            self._pulse[self._beat()] += 1

    def kill(self, worker: str) -> None:
        self.killed, self._kill_beat = worker, self._beat()

    def say(self, sentence: str, style: str = "") -> None:
        self._console.print(Text.assemble((f"{self._seconds():5.1f} s  ", "dim"), (sentence, style)), soft_wrap=True)

    def doing(self, activity: str) -> None:
        if self._console.is_terminal:
            self._spinner = Spinner("dots", Text(activity, "dim"), style="cyan")
            self._live.start()
            self.refresh()
        else:
            self.say(activity)

    def refresh(self) -> None:
        if self._spinner:
            self._live.update(Group(*([] if self._first_beat is None else self._board()), self._spinner))
        elif self._first_beat is not None and self._seconds() > self._next_line:
            self._next_line, total = self._seconds() + _PLAIN_SECONDS, self._total()
            self.say(", ".join(f"{total[name]:,} {name}" for name in _COLUMNS))

    def verdict(self, counts: list[Count], differences: list[str]) -> None:
        self._live.stop()
        if self._console.is_terminal:
            self._console.print(Group(*self._board()))
        table = self._table("")
        for place in ("the input implies", "Kafka", "PostgreSQL"):
            table.add_column(place, justify="right", min_width=12)
        for name, implied, *found in counts:
            cells = [Text("" if n is None else f"{n:,}", "green" if n == implied else "bold red") for n in found]
            table.add_row(name, f"{implied:,}", *cells)
        self._console.print(table, "")
        for difference in differences[:10]:
            self._console.print(difference, style="red", soft_wrap=True)
        if differences:
            self.say(f"Not exact: {len(differences):,} difference(s).", "bold red")
        else:
            self.say(f"Exact: all {counts[0].implied:,} orders ended once, with the right totals.", "bold green")

    def _board(self) -> list[RenderableType]:
        table = self._table("tenant")
        for name, style in _COLUMNS.items():
            table.add_column(name, justify="right", style=style)
        table.add_column("ended", no_wrap=True)
        for name, tally in [*self._tally.items(), ("all", self._total())]:
            bar = _bar(tally, ORDERS if name == "all" else ORDERS // len(TENANTS))
            table.add_row(name, *(f"{tally[each]:,}" for each in _COLUMNS), bar, style="bold" if name == "all" else "")
        return ["", table, "", *map(self._worker, self.homes), self._chart(), ""]

    def _table(self, first: str) -> Table:
        lines = box.SIMPLE_HEAD if self._console.is_terminal else None
        return Table(first, box=lines, show_edge=False, header_style="dim", border_style="dim", collapse_padding=True)

    def _worker(self, name: str) -> Text:
        dead, homes = name == self.killed, self.homes[name]
        state = ("✕ killed ", "bold red") if dead else ("● running", "green")
        line = Text.assemble(f" {name}  ", state, ("  homes" if homes else "", "dim"))
        for home in homes:
            line.append(" ").append(f" {home} ", "reverse red" if dead else "reverse green")
        return line.append("  wait until Kafka misses it" if dead and homes else "", "dim")

    def _chart(self) -> Text:
        last = max(self._pulse, default=0) if self._ended() else self._beat() - 1
        beats = range(max(self._first_beat or 0, last + 1 - _PULSE), last + 1)
        # A root keeps the steady flow visible beside the burst after the takeover.
        top, chart = max(self._pulse.values(), default=0) or 1, Text(" endings   ")
        for beat in beats:
            level = _LEVELS[round((self._pulse.get(beat, 0) / top) ** 0.5 * (len(_LEVELS) - 1))]
            chart.append(level, "red" if beat == self._kill_beat else "cyan")
        return chart

    def _ended(self) -> bool:
        return sum(self._pulse.values()) >= ORDERS

    def _total(self) -> Counter[str]:
        return sum(self._tally.values(), Counter())

    def _seconds(self) -> float:
        return time.monotonic() - self._began

    def _beat(self) -> int:
        return int(self._seconds() / _PULSE_SECONDS)


def _bar(tally: Counter[str], orders: int) -> Text:
    ended = _BAR * (tally["fulfilled"] + tally["cancelled"]) // orders
    return Text.assemble(("━" * ended, "green"), ("━" * (_BAR - ended), "bright_black"))
