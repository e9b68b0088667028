"""What workers cost: several of them, an idle one, and the command's start."""

import subprocess
import sys
import time
from statistics import median

from benchmarks.backlog import clocks, drain, feed, warm_up
from benchmarks.bench import Bench
from benchmarks.results import Outcome, Row
from benchmarks.rig import SAGA, Rig
from benchmarks.traffic import FULFILLED, TENANTS


def workers(bench: Bench) -> Outcome:
    """CPU per step with 1, 2 and 4 workers, summed over them: the race's traffic, 100,000 orders, on 8 homes."""
    rows, traffic = [], bench.traffic()
    events, expected = traffic.orders(bench.scaled(100_000))
    for count, title in ((1, "1 worker"), (2, "2 workers"), (4, "4 workers")):
        with Rig(bench, "workers") as rig:
            rig.provision().start(count)
            warm_up(rig, traffic)
            cost, steps = drain(rig, events, expected), 3 * len(expected)
        rows += [Row(title, steps / cost.wall, "steps/s"), Row(f"{title}: CPU per step", cost.cpu / steps * 1e6, "µs")]
    return Outcome(rows)


def spread(bench: Bench) -> Outcome:
    """A single tenant's 60,000 orders, for a spread saga on 4 workers.

    A worker's share is that of its homes in the changelog's records. An even one is 25%.
    """
    traffic = bench.traffic()
    with Rig(bench, "spread", "benchmarks.sagas:spread") as rig:
        rig.provision().start(4)
        feed(rig, *traffic.orders(bench.scaled(5000), TENANTS[:1]))
        events, expected = traffic.orders(bench.scaled(60_000), TENANTS[:1])
        cost, steps = drain(rig, events, expected), 3 * len(expected)
        written = rig.written(rig.own.changelog)
        least = min(sum(written[home] for home in homes) for homes in rig.owners()) / sum(written.values())
    return Outcome(
        [
            Row("One tenant, spread over 4 workers", steps / cost.wall, "steps/s"),
            Row("The same: CPU per step", cost.cpu / steps * 1e6, "µs"),
            Row("Smallest share of a worker", 100 * least, "%", "at least", 20),
        ]
    )


def idle(bench: Bench) -> Outcome:
    """The CPU of a worker with 64 homes and 200 pending timeouts, over 20 s with no input. Then its orders must end."""
    traffic = bench.traffic()
    orders = [(tenant, traffic.new_id()) for tenant in TENANTS]
    with Rig(bench, "idle", homes=64) as rig:
        rig.provision().start()
        last, closed = traffic.closing()
        feed(rig, [*(traffic.placed(*order, 1) for order in orders), *last], closed)
        time.sleep(2)
        before = clocks(rig)
        time.sleep(bench.seconds(20))
        cost = clocks(rig) - before
        feed(rig, [traffic.paid(*order, 5) for order in orders], [(FULFILLED, *order, 1, 5) for order in orders])
    return Outcome([Row("An idle worker with 64 homes, of a core", 100 * cost.cpu / cost.wall, "%", "under", 2)])


def startup(_: Bench) -> Outcome:
    """`saga --help` and `import processor`: the median of 7 whole processes, with Python's own start."""

    def seconds(command: list[str]) -> float:
        began = time.monotonic()
        subprocess.run(command, check=True, capture_output=True)
        return time.monotonic() - began

    commands = {"`saga --help`": [SAGA, "--help"], "`import processor`": [sys.executable, "-c", "import processor"]}
    return Outcome(
        [Row(name, median(seconds(words) for _ in range(7)), "s", "under", 0.3) for name, words in commands.items()]
    )
