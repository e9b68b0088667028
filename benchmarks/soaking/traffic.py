"""A steady, seeded stream of orders whose events are as awkward as real ones."""

import heapq
import itertools
import random
import threading
import time
from dataclasses import replace

from benchmarks.soaking.shop import ORDER, PAYMENT, Record

TENANTS = [f"tenant-{number}" for number in range(24)]
NEVER_SECONDS = 10**8
TICK = 0.1
SCHEMA_SECONDS = 30


class Traffic:
    def __init__(self, shop, seed, orders_per_second):
        self._shop, self._random, self._rate = shop, random.Random(seed), orders_per_second
        self._plan, self._serial = [], itertools.count()
        self._accounts = {}  # By tenant: an order of many installments, whose state lives through many faults.
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def finish(self):
        """Places no more orders, and returns once Kafka has all that was planned."""
        self._ending.set()
        self._thread.join()
        self._shop.close()

    def _run(self):
        began, placed = time.monotonic(), 0
        while self._plan or not self._ending.is_set():
            clock = time.monotonic() - began
            while placed < clock * self._rate and not self._ending.is_set():
                self._plan_order(placed / self._rate)
                placed += 1
            self._shop.version = int(clock / SCHEMA_SECONDS)
            while self._plan and self._plan[0][0] <= clock:
                self._shop.send(heapq.heappop(self._plan)[2])
            time.sleep(TICK)

    def _plan_order(self, at):
        dice, tenant = self._random, self._random.choice(TENANTS)
        installments, seconds, start = dice.randint(1, 4), dice.randint(1, 5), at + 1
        [story] = dice.choices(["paid", "overpaid", "open", "unpaid", "close call"], [8, 1, 1, 4, 6])
        count = installments + {"paid": 0, "overpaid": 1}.get(story, -1)
        times = [start + dice.uniform(-1, seconds) for _ in range(count)]  # Some come before their order.
        if story == "close call":
            times.append(start + seconds + dice.uniform(-0.4, 0.4))
        order_id = self._order(start, tenant, installments, seconds if story in ("unpaid", "close call") else None)
        for moment in times:
            self._payment(moment, tenant, order_id)

        order_id, left = self._accounts.get(tenant, (None, 0))
        if not left:
            order_id = self._order(at, tenant, left := dice.randint(20, 400), None)
        self._payment(at, tenant, order_id)
        self._accounts[tenant] = order_id, left - 1

        if dice.random() < 0.05:
            flaw = dice.choice(["unreadable", "missing-header", None])
            kind, data = PAYMENT if flaw else "payments.audited.v1", {"order_id": order_id, "amount_cents": 1}
            self._add(at, Record(kind, tenant, f"odd-{next(self._serial)}", data, flaw=flaw))

    def _order(self, at, tenant, installments, seconds):
        name = f"order-{next(self._serial)}"
        data = {"order_id": name, "installments": installments, "pay_within_seconds": seconds or NEVER_SECONDS}
        self._publish(at, Record(ORDER, tenant, name, data))
        return name

    def _payment(self, at, tenant, order_id):
        # No two sets of such amounts have one sum, so a total tells which payments were counted.
        data = {"order_id": order_id, "amount_cents": self._random.getrandbits(48)}
        self._publish(at, Record(PAYMENT, tenant, f"payment-{next(self._serial)}", data))

    def _publish(self, at, record):
        dice = self._random
        for moment in [at, at + dice.uniform(0, 4)][: 1 + (dice.random() < 0.15)]:
            self._add(moment, replace(record, key=f"key-{dice.getrandbits(16)}" if dice.random() < 0.25 else None))

    def _add(self, at, record):
        heapq.heappush(self._plan, (at, next(self._serial), record))
