"""A first release and a rolling restart under load, for any kind of pod."""

import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import psycopg

from processor.examples.fulfilment import OrderPlaced, PaymentReceived


def deploy(namespace):
    """A worker comes first, since nothing orders the Job before the rollout."""
    first = namespace.pod("worker")
    assert first.child.wait(120) == 1
    assert "saga provision" in first.child.output()
    assert namespace.pod("provision").child.wait(120) == 0
    first.child.start()
    pods = [first, namespace.pod("worker", "1"), namespace.pod("mirror"), namespace.pod("console")]
    return [pod.ready() for pod in pods]


def assignments(worker):
    lines = [json.loads(line) for line in worker.child.output().splitlines() if "has assigned homes" in line]
    return [[], *(line["homes"] for line in lines)]


def place_orders(world, enough):
    """Of each ten orders, one is never paid. Gives the endings that are due."""
    due = Counter()
    for number in count():
        order, tenant, paid = f"order-{number}", f"tenant-{number % 23}", number % 10 > 0
        events = [OrderPlaced(order, 2, 600 if paid else 1), *[PaymentReceived(order, 5)] * 2 * paid]
        for event in events:
            world.publisher.publish(event, tenant=tenant)
        due[tenant, order, 10 * paid] += 1
        if enough.wait(0.005):
            world.publisher.flush()
            return due


def roll(namespace, workers):
    world, enough = namespace.world, threading.Event()
    world.until(lambda: all(len(assignments(each)[-1]) == 2 for each in workers), "two homes on each worker")
    before = [assignments(each) for each in workers]
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(place_orders, world, enough)
        try:
            job = namespace.pod("provision", "again")
            for worker in reversed(workers):
                world.expect("shipping", len(world.read("shipping")) + 20)
                worker.stop()
                worker.ready()
            assert job.child.wait(120) == 0
        finally:
            enough.set()
    due = load.result()
    world.expect("shipping", len(due))
    world.settle()
    endings = Counter(
        (each.tenant, each.data["order_id"], each.data["amount_cents"]) for each in world.read("shipping")
    )
    assert endings == due
    assert not world.reasons()
    for worker, earlier in zip(workers, before, strict=True):
        assert {tuple(homes) for homes in assignments(worker)[len(earlier) :]} == {tuple(earlier[-1])}, "a home moved"
    with psycopg.connect(namespace.secrets["saga-secrets"]["SAGA_POSTGRES_URL"], autocommit=True) as database:
        query = "SELECT count(*) FROM saga.instances WHERE status = 'completed'"
        world.until(lambda: database.execute(query).fetchone() == (len(due),), "the mirror to have every order")
    print(f"{len(due)} orders ended once each")
