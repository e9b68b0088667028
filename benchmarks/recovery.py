"""The longest wait of an order when one of three workers goes, on default settings: `python -m benchmarks.recovery`."""

import itertools
import os
import signal
import statistics
import tempfile
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

import click

from benchmarks.soaking import checker, fleet
from benchmarks.soaking.fleet import Member, wait_for
from benchmarks.soaking.outcome import Tail
from benchmarks.soaking.shop import ORDER, PAYMENT, Record, Shop, now
from benchmarks.soaking.traffic import NEVER_SECONDS, TENANTS
from processor.devstack import Kafka, Registry

HOMES, WORKERS, ORDERS_PER_SECOND = 6, 3, 100


def terminate(worker):
    worker.signal(signal.SIGTERM)
    worker.wait(10)


def restart(worker):
    worker.kill()
    worker.start()


FAULTS = {"SIGTERM": terminate, "kill -9 and restart": restart, "kill -9, no restart": Member.kill}


class Customers:
    """Place orders that are paid at once, and note when a read_committed consumer sees each one fulfilled."""

    def __init__(self, shop, endings):
        self.shop, self.endings, self._leaving = shop, endings, threading.Event()
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._buy, self._watch)]
        for thread in self._threads:
            thread.start()

    def waits(self, since, until):
        """(home, seconds) of each order that was placed in that time, once all of them are fulfilled."""
        orders = [each for each in self.shop.sent[:] if each.type == ORDER and since <= each.stamp <= until]

        def seen():
            return {ending.data["order_id"]: ending.seen for ending in self.endings.records[:]}

        if not wait_for(lambda: seen().keys() >= {order.id for order in orders}, 120):
            raise click.ClickException("Some orders were not fulfilled in two minutes.")
        times = seen()
        return [(order.partition, (times[order.id] - order.stamp) / 1000) for order in orders]

    def close(self):
        self._leaving.set()
        for thread in self._threads:
            thread.join()

    def _buy(self):
        for number, tenant in enumerate(itertools.cycle(TENANTS)):
            if self._leaving.wait(1 / ORDERS_PER_SECOND):
                return
            name = f"order-{number}"
            terms = {"order_id": name, "installments": 1, "pay_within_seconds": NEVER_SECONDS}
            self.shop.send(Record(ORDER, tenant, name, terms))
            self.shop.send(Record(PAYMENT, tenant, f"payment-{number}", {"order_id": name, "amount_cents": number}))

    def _watch(self):
        while not self._leaving.is_set():
            self.endings.read(0.05)


def measure(fault, victim, workers, customers):
    """The longest wait in the victim's homes, and in the others."""

    def balanced():
        return all(each.probe("/readyz") == 200 and len(each.latest("homes") or ()) == 2 for each in workers)

    if not wait_for(balanced, 60):
        raise click.ClickException("The workers did not share the homes evenly.")
    time.sleep(1)
    homes, began = victim.latest("homes"), now()
    fault(victim)
    time.sleep(1)
    customers.waits(began - 500, now())
    time.sleep(1)
    waits = customers.waits(began - 500, now())
    victim.start()
    return [max(seconds for home, seconds in waits if (home in homes) == moved) for moved in (True, False)]


@click.command()
@click.option("--rounds", default=3, type=click.IntRange(1), show_default=True)
def main(rounds):
    """Print the waits as a table: the median of the rounds, and their range."""
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="saga-recovery-")))
        kafka = running.enter_context(Kafka(folder / "kafka"))
        registry = running.enter_context(Registry(folder / "registry"))
        env = fleet.environment({"SAGA_KAFKA_BOOTSTRAP": kafka.bootstrap, "SAGA_REGISTRY_URL": registry.url})
        fleet.provision(kafka, env, HOMES)
        workers = [running.enter_context(Member(f"worker-{n}", "run", env, folder)) for n in range(WORKERS)]
        shop = Shop(kafka.bootstrap, registry.url)
        endings = running.enter_context(closing(Tail(kafka.bootstrap, "shipping", registry.url)))
        with closing(Customers(shop, endings)) as customers:
            print(f"{os.cpu_count()} cores\n\n| Fault | Its homes, s | The other homes, s |\n|---|---|---|")
            for name, fault in FAULTS.items():
                figures = [measure(fault, workers[n % WORKERS], workers, customers) for n in range(rounds)]
                cells = [
                    f"{statistics.median(c):.1f} ({min(c):.1f} to {max(c):.1f})" for c in zip(*figures, strict=True)
                ]
                print(f"| {name} | {' | '.join(cells)} |", flush=True)
        shop.close()
        if not wait_for(lambda: not list(checker.check(shop.sent, endings.read(), [])), 60):
            raise click.ClickException(f"The output is wrong: {next(checker.check(shop.sent, endings.records, []))}")


if __name__ == "__main__":
    main()
