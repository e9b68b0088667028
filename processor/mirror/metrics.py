"""What the mirror tells Prometheus and its liveness probe."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, generate_latest

from processor.mirror.batch import Batch

STUCK_SECONDS = 900  # A rebuild starts with one long DELETE.


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self._alive = time.monotonic()
        self.current_to = 0
        ProcessCollector(registry=registry)
        self.lag = Gauge("saga_mirror_lag_records", "Offsets not yet in PostgreSQL.", ["log"], registry=registry)
        self.leading = Gauge("saga_mirror_leading", "1 while this process is the one that writes.", registry=registry)
        Gauge("saga_mirror_lag_seconds", "All that is older is in PostgreSQL.", registry=registry).set_function(
            lambda: time.time() - self.current_to / 1000 if self.current_to else 0
        )
        self._entries = Counter("saga_mirror_entries", "Entries of the history read.", registry=registry)
        self._instances = Counter("saga_mirror_instances", "Rows of instances written.", registry=registry)
        self._damaged = Counter("saga_mirror_damaged_records", "Records left out as unreadable.", registry=registry)
        self._transactions = Counter("saga_mirror_transactions", "Transactions committed.", registry=registry)

    def count(self, batch: Batch) -> None:
        self._entries.inc(batch.steps)
        self._instances.inc(len(batch.instances))
        self._damaged.inc(len(batch.damaged))
        self._transactions.inc()

    def alive(self) -> None:
        self._alive = time.monotonic()

    @property
    def stuck(self) -> bool:
        return time.monotonic() - self._alive > STUCK_SECONDS

    def page(self) -> tuple[bool, str]:
        return True, generate_latest(self._registry).decode()
