"""The longest wait of an order when a worker or a broker goes: `python -m benchmarks.recovery`."""

import itertools
import os
import signal
import statistics
import tempfile
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import click

from benchmarks.soaking import checker, fleet, targets
from benchmarks.soaking.fleet import Member, wait_for
from benchmarks.soaking.outcome import Tail
from benchmarks.soaking.shop import ORDER, PAYMENT, Record, Shop, now
from benchmarks.soaking.traffic import NEVER_SECONDS, TENANTS
from processor.devstack import Kafka, Registry

HOMES, WORKERS = 6, 3


def terminate(worker):
    worker.signal(signal.SIGTERM)
    worker.wait(10)


def restart(worker):
    worker.kill()
    worker.start()


WORKER_FAULTS = {"SIGTERM": terminate, "kill -9 and restart": restart, "kill -9, no restart": Member.kill}
BROKER_FAULTS = {"kill -9": signal.SIGKILL, "It hangs, with its connections open": signal.SIGSTOP}
# So that a broker which is back leads partitions again before the next round.
BROKER = {"leader.imbalance.check.interval.seconds": 5}


class Customers:
    """Place orders that are paid at once, and note when a read_committed consumer sees each one fulfilled."""

    def __init__(self, shop, endings, rate):
        self.shop, self.endings, self._rate, self._leaving = shop, endings, rate, threading.Event()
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
            if self._leaving.wait(1 / self._rate):
                return
            name = f"order-{number}"
            terms = {"order_id": name, "installments": 1, "pay_within_seconds": NEVER_SECONDS}
            self.shop.send(Record(ORDER, tenant, name, terms))
            self.shop.send(Record(PAYMENT, tenant, f"payment-{number}", {"order_id": name, "amount_cents": number}))

    def _watch(self):
        while not self._leaving.is_set():
            self.endings.read(0.05)


def await_balance(workers):
    def balanced():
        return all(each.probe("/readyz") == 200 and len(each.latest("homes") or ()) == 2 for each in workers)

    if not wait_for(balanced, 60):
        raise click.ClickException("The workers did not share the homes evenly.")
    time.sleep(1)


def waits_since(began, customers):
    time.sleep(1)
    customers.waits(began - 500, now())
    time.sleep(1)
    return customers.waits(began - 500, now())


def lose_worker(fault, victim, workers, customers):
    """The longest wait in the victim's homes, and in the others."""
    await_balance(workers)
    homes, began = victim.latest("homes"), now()
    fault(victim)
    waits = waits_since(began, customers)
    victim.start()
    return [max(seconds for home, seconds in waits if (home in homes) == moved) for moved in (True, False)]


def lose_broker(number, node, kafka, workers, customers):
    """The longest wait for an ending, and for Kafka to take an order."""
    targets.await_replicas(kafka)
    time.sleep(6)
    await_balance(workers)
    began = now()
    kafka.brokers[node].signal(number)
    waits = waits_since(began, customers)
    taken = max(each.stored - each.stamp for each in customers.shop.sent[:] if each.stamp >= began and each.stored)
    kafka.kill(node)
    kafka.start(node)
    return [max(seconds for _, seconds in waits), taken / 1000]


@contextmanager
def business(brokers, rate):
    """Gives Kafka, the workers and the customers. Checks the output at the end."""
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="saga-recovery-")))
        kafka = running.enter_context(Kafka(folder / "kafka", brokers, BROKER))
        registry = running.enter_context(Registry(folder / "registry"))
        env = fleet.environment({"SAGA_KAFKA_BOOTSTRAP": kafka.bootstrap, "SAGA_REGISTRY_URL": registry.url})
        fleet.provision(kafka, env, HOMES)
        workers = [running.enter_context(Member(f"worker-{n}", "run", env, folder)) for n in range(WORKERS)]
        shop = Shop(kafka.bootstrap, registry.url)
        endings = running.enter_context(closing(Tail(kafka.bootstrap, "shipping", registry.url)))
        with closing(Customers(shop, endings, rate)) as customers:
            yield kafka, workers, customers
        shop.close()
        if not wait_for(lambda: not list(checker.check(shop.sent, endings.read(), [])), 60):
            raise click.ClickException(f"The output is wrong: {next(checker.check(shop.sent, endings.records, []))}")


def print_row(name, rounds):
    cells = [f"{statistics.median(c):.1f} ({min(c):.1f} to {max(c):.1f})" for c in zip(*rounds, strict=True)]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


@click.command()
@click.option("--rounds", default=3, type=click.IntRange(1), show_default=True)
def main(rounds):
    """Print the waits as tables: the median of the rounds, and their range."""
    print(f"{os.cpu_count()} cores\n\n| One of three workers | Its homes, s | The other homes, s |\n|---|---|---|")
    with business(brokers=1, rate=100) as (_, workers, customers):
        for name, fault in WORKER_FAULTS.items():
            print_row(name, [lose_worker(fault, workers[n % WORKERS], workers, customers) for n in range(rounds)])
    print("\n| One of three brokers | Any home, s | A producer's own wait for Kafka, s |\n|---|---|---|")
    with business(brokers=3, rate=20) as (kafka, workers, customers):
        for name, number in BROKER_FAULTS.items():
            print_row(name, [lose_broker(number, n % 3 + 1, kafka, workers, customers) for n in range(rounds)])


if __name__ == "__main__":
    main()
