"""Timeouts, and how long one kind of work keeps another waiting."""

import time
from collections.abc import Iterator
from statistics import median, quantiles

from confluent_kafka import murmur2

from benchmarks import population
from benchmarks.backlog import release, stage
from benchmarks.bench import Bench
from benchmarks.cases.race import SPEED, baseline
from benchmarks.prober import Prober
from benchmarks.results import Outcome, Row
from benchmarks.rig import HOMES, Rig
from benchmarks.sagas import Entry
from benchmarks.traffic import CANCELLED, FULFILLED, TENANTS, Event, long, string
from processor.wire.avro.schemas import schema_of


def storm(bench: Bench) -> Outcome:
    """1 million timeouts due at once, while 20 new events a second come to the same homes.

    The worker restores overdue orders. An open transaction on their inputs holds the timeouts back, and the clock runs
    from its commit until the last cancellation is visible. The wait is the longest of any new event.
    """
    race, count = baseline(bench), bench.scaled(1_000_000)
    with Rig(bench, "storm", "benchmarks.sagas:probed") as rig:
        population.populate(rig.provision(), count, overdue=True)
        events, expected = bench.traffic().closing()
        stage(rig, events)
        rig.start()
        prober = Prober(rig, 20, [0])
        prober.warm_up()
        with prober.pinging() as waits:
            run = release(rig, len(expected) + count)
        expected += ((CANCELLED, *population.order(number), 0, 0) for number in range(count))
        speed = count / run.checked(expected).wall
    return Outcome(
        [
            Row("1 million timeouts due at once", speed, "steps/s"),
            Row("The same, against the race", 100 * speed / race[SPEED], "%", "at least", 50),
            Row("Longest wait of a new event meanwhile", max(waits[0]), "ms", "under", 1000),
        ]
    )


def lateness(bench: Bench) -> Outcome:
    """Lateness of a timeout at 1,000 events/s.

    For 15 s, every event sets a timeout for a second after its timestamp, on a topic that is not declared
    tenant-partitioned. Lateness runs from the due time until a read_committed consumer has the timeout's emission.
    """
    with Rig(bench, "lateness", "benchmarks.sagas:probed") as rig:
        rig.provision().start()
        prober = Prober(rig, 1000, [1000])
        prober.warm_up()
        with prober.pinging() as waits:
            time.sleep(bench.seconds(15))
    return Outcome(
        [
            Row("Lateness of a timeout at 1,000 events/s, p50", median(waits[1000]), "ms"),
            Row("The same, p99", quantiles(waits[1000], n=100)[98], "ms", "under", 250),
        ]
    )


def neighbour(bench: Bench) -> Outcome:
    """One tenant's backlog of a million events, on topics declared tenant-partitioned.

    While one worker drains it, tenants of the other 7 homes send 40 events a second, half of which set a timeout of
    200 ms. The figures are the longest waits.
    """
    traffic, loud = bench.traffic(), TENANTS[0]
    kind = traffic.kind(Entry.__declared__.type, schema_of(Entry))
    orders = [traffic.new_id() for _ in range(bench.scaled(100_000))]
    others = [tenant for tenant in TENANTS if murmur2(tenant, HOMES) != murmur2(loud, HOMES)]

    def entries() -> Iterator[Event]:
        for first in range(0, len(orders), 10_000):
            bodies = [string(order) + long(3) for order in orders[first : first + 10_000]]
            yield from ((kind, loud, traffic.new_id(), body) for body in bodies * 10)

    with Rig(bench, "neighbour", "benchmarks.sagas:partitioned") as rig:
        rig.provision().start()
        prober = Prober(rig, 40, [0, 200], others)
        prober.warm_up()
        stage(rig, entries())
        with prober.pinging() as waits:
            run = release(rig, len(orders))
        cost = run.checked([(FULFILLED, loud, order, 10, 30) for order in orders])
    return Outcome(
        [
            Row("One tenant's backlog of a million events", 10 * len(orders) / cost.wall, "steps/s"),
            Row("Longest wait of another home's event", max(waits[0]), "ms", "under", 1000),
            Row("Longest wait of another home's timeout", max(waits[200]), "ms", "under", 1000),
        ]
    )
