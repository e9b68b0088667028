"""Much state: many instances, their restore, and one instance with a long past."""

import itertools
from collections.abc import Iterator

from benchmarks.backlog import Cost, drain, feed, warm_up
from benchmarks.bench import Bench
from benchmarks.population import order, populate
from benchmarks.results import Outcome, Row
from benchmarks.rig import Rig
from benchmarks.traffic import FULFILLED, TENANTS, Ending, Event, Traffic
from processor.examples.fulfilment import Fulfilment


def instances(bench: Bench) -> Outcome:
    """5 million open instances, against 50,000.

    A worker restores that many open orders. Then, 150,000 times, one that is drawn from all of them is paid and ends,
    and a new order takes its place. Memory is the peak of the resident set, through the restore and the run.
    """
    few, _, _ = _churn(bench, bench.scaled(50_000))
    many, restored, peak = _churn(bench, count := bench.scaled(5_000_000))
    return Outcome(
        [
            Row("50,000 open instances", few, "steps/s"),
            Row("5 million open instances", many, "steps/s"),
            Row("5 million, against 50,000", 100 * many / few, "%", "at least", 70),
            Row("Peak memory with 5 million", peak, "MB", "under", 1000),
            Row("Restore of 5 million", count / restored, "records/s"),
        ]
    )


def _churn(bench: Bench, count: int) -> tuple[float, float, float]:
    traffic, successors = bench.traffic(), dict[int, tuple[bytes, bytes]]()
    with Rig(bench, "instances") as rig:
        populate(rig.provision(), count)
        restored = rig.start()
        warm_up(rig, traffic)
        events, (last, expected) = list[Event](), traffic.closing()
        for _ in range(bench.scaled(150_000)):
            slot = traffic.rng.randrange(count)
            old = successors.get(slot) or order(slot)
            new = successors[slot] = old[0], traffic.new_id()
            events += traffic.paid(*old, slot), traffic.placed(*new, 1)
            expected.append((FULFILLED, *old, 1, slot))
        events += last
        return len(events) / drain(rig, events, expected).wall, restored, rig.workers[0].peak_mb


def restore(bench: Bench) -> Outcome:
    """1 million instances, from nothing and from a warm disk.

    Each clock runs from the start of the process until /readyz answers 200. The warm start follows a SIGTERM. After
    each, 5,000 orders drawn from all are paid, and must end.
    """
    count, traffic, seconds = bench.scaled(1_000_000), bench.traffic(), []
    drawn = traffic.rng.sample(range(count), 2 * bench.scaled(5000))
    with Rig(bench, "restore") as rig:
        populate(rig.provision(), count)
        for numbers in (drawn[::2], drawn[1::2]):
            seconds.append(rig.start())
            orders = [order(number) for number in numbers]
            feed(rig, [traffic.paid(*each, 7) for each in orders], [(FULFILLED, *each, 1, 7) for each in orders])
            rig.stop()
    return Outcome(
        [
            Row("Restore of 1 million instances from nothing", count / seconds[0], "records/s", "at least", 150_000),
            Row("The same with a warm disk: ready in", seconds[1], "s", "at most", 3),
        ]
    )


def long_lived(bench: Bench) -> Outcome:
    """The 100,000th event of one instance, against the 10th: applied, early, or queued behind a suspension.

    The worker's CPU for a backlog of 50,000 payments: first the 6th to 15th of 5,000 orders, then those that follow
    the 100,000th of one order. Every order must then end with its totals, once it is placed or its failed payment is
    skipped. Of the 5,000 suspended orders, one is checked in that way.
    """
    rows, traffic, young = [], bench.traffic(), bench.scaled(5000)
    with Rig(bench, "long-lived") as rig:
        rig.provision().start()
        warm_up(rig, traffic)
        for way in ("applied", "early", "queued"):
            tenth = _pay(rig, traffic, way, young, before=5, timed=10)
            late = _pay(rig, traffic, way, 1, before=bench.scaled(100_000), timed=10 * young)
            rows += [
                Row(f"The 10th event of an instance, {way}", tenth.cpu / young * 1e5, "µs"),
                Row(f"The 100,000th, {way}, against the 10th", late.cpu / max(tenth.cpu, 0.01), "x", "at most", 2),
            ]
    return Outcome(rows)


def _pay(rig: Rig, traffic: Traffic, way: str, count: int, before: int, timed: int) -> Cost:
    orders, total = [(TENANTS[n % len(TENANTS)], traffic.new_id()) for n in range(count)], before + timed + 1
    placed = [traffic.placed(*each, total) for each in orders]
    endings: list[Ending] = [(FULFILLED, *each, total, total) for each in orders]

    def payments(times: int, cents: int = 1) -> Iterator[Event]:
        return (traffic.paid(*each, cents) for each in orders for _ in range(times))

    opening = {"applied": placed, "early": [], "queued": [*placed, *payments(1, cents=-1)]}[way]
    last, closed = traffic.closing()
    feed(rig, itertools.chain(opening, payments(before), last), closed)
    last, closed = traffic.closing()
    cost = drain(rig, itertools.chain(payments(timed), last), closed)
    if way == "queued":
        tenant, name = (part.decode() for part in orders[0])
        rig.saga("skip", "--saga", Fulfilment.__declared__.name, "--tenant", tenant, "--id", name)
        endings = endings[:1]
    feed(rig, itertools.chain(placed if way == "early" else [], payments(1)), endings)
    return cost
