"""Measures how long an app keeps other work waiting, by pinging its Echo saga from a thread."""

import itertools
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from benchmarks.bench import FailedError
from benchmarks.rig import Rig
from benchmarks.sender import Sender
from benchmarks.traffic import TENANTS, long, string
from processor.wire.avro.schemas import schema_of

Waits = dict[int, list[float]]


class Prober:
    """A ping asks for its answer after one of `delays`, in ms. Its wait is how much later a consumer has that."""

    def __init__(self, rig: Rig, rate: float, delays: Sequence[int], tenants: Sequence[bytes] = TENANTS) -> None:
        self._rate, self._delays, self._tenants = rate, delays, tenants
        self._traffic, self._pongs = rig.bench.traffic("pings"), rig.output("pongs")
        [ping] = [event for event in rig.app.events if event.__declared__.topic.name == "pings"]
        self._kind = self._traffic.kind(ping.__declared__.type, schema_of(ping))
        self._sender = Sender(rig.kafka.bootstrap, rig.topics, {"linger.ms": 0})
        self._pongs.resume()

    def warm_up(self) -> None:
        with self.pinging():
            time.sleep(0.5)

    @contextmanager
    def pinging(self) -> Iterator[Waits]:
        """Gives the waits in ms by delay. They are complete after the block, when each ping has had its one answer."""
        waits: Waits = {delay: [] for delay in self._delays}
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(self._run, waits, done := Event())
            try:
                yield waits
            finally:
                done.set()
            running.result()

    def _run(self, waits: Waits, done: Event) -> None:
        traffic, delays, next_at = self._traffic, itertools.cycle(self._delays), time.time()
        pending: dict[bytes, tuple[int, int]] = {}
        while pending or not done.is_set():
            while next_at <= time.time() and not done.is_set():
                name, delay, stamp = traffic.new_id(), next(delays), int(next_at * 1000)
                tenant = traffic.rng.choice(self._tenants)
                self._sender.queue([(self._kind, tenant, name, string(name) + long(delay))], stamp)
                pending[name] = delay, stamp + delay
                next_at += 1 / self._rate
            if time.time() > next_at + 120:
                raise FailedError(f"{len(pending):,} pings were never answered.")
            message = self._pongs.consumer.poll(0.05 if done.is_set() else max(0.001, next_at - time.time()))
            if message is not None and not message.error():
                now, name = time.time() * 1000, self._pongs.decode(message)[2]
                if name not in pending or now < pending[name][1]:
                    raise FailedError("A ping was answered twice, or before its time.")
                delay, due = pending.pop(name)
                waits[delay].append(now - due)
