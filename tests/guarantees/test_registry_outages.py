"""Guarantee 10: an outage of the registry is not a bad record."""

import json
import time
from types import SimpleNamespace

import pytest

from processor.wire.registry import TIMEOUT_SECONDS
from tests.guarantees.desk import WHILE, Desk, lab_world, uncommitted
from tests.guarantees.lab import Act, Open
from tests.wire.gate import gate

ANOTHER = {"type": "record", "name": "Another", "fields": [{"name": "case", "type": "string"}]}


def hang_up(_):
    raise ConnectionAbortedError


def answer(status, body):
    return lambda _: (status, body if isinstance(body, bytes) else json.dumps(body).encode())


OUTAGES = {
    "down": hang_up,
    "too slow": lambda _: time.sleep(TIMEOUT_SECONDS + 1) or hang_up(_),
    "failing": answer(500, {"error_code": 50001, "message": "Error in the backend data store"}),
    "refusing": answer(401, {"error_code": 40101, "message": "Unauthorized"}),
    "behind a proxy that has lost it": answer(404, b"<h1>Not Found</h1>"),
    "behind a login page": answer(200, b"<h1>Sign in</h1>"),
    "swapped for an empty one": answer(404, {"error_code": 40403, "message": "Schema not found"}),
    "swapped for another": answer(200, {"schema": json.dumps(ANOTHER)}),
}


@pytest.fixture(scope="module")
def relayed(kafka, registry, tmp_path_factory):
    """A lab whose worker reaches the registry through a relay, which answers in its stead during an `outage`."""
    relay = SimpleNamespace(outage=None)
    with (
        gate(registry, lambda request: relay.outage and relay.outage(request)) as url,
        lab_world(kafka, registry, tmp_path_factory.mktemp("relayed")) as relay.world,
    ):
        [relay.worker] = relay.world.start(env={"SAGA_REGISTRY_URL": url})
        relay.url = url
        yield relay


@pytest.mark.parametrize("outage", OUTAGES)
def test_10_workers_wait_and_nobody_is_late_while_the_registry_is(relayed, outage):
    world, worker = relayed.world, relayed.worker
    desk, other = Desk(world, 0), Desk(world, 1)
    other.open("first")
    relayed.outage = OUTAGES[outage]
    try:
        with uncommitted(world, desk.record_with_a_new_field(Act("a", "in time")), 0):
            desk.open("a", "open", "ring", 1)
        world.until(lambda: worker.get("/readyz")[0] == 503 or desk.letters(0), "the worker to notice")
        other.open()  # Records whose schema is known go on in other homes.
        time.sleep(WHILE / 2)
        assert (desk.seen(1), desk.letters(0)) == (["open"], [])
        assert "registry" in worker.get("/readyz")[1]
        assert worker.get("/healthz")[0] == 200
    finally:
        relayed.outage = None
    assert desk.seen(3) == ["open", "in time", "bell of open"]
    worker.ready()


def test_10_a_slow_registry_only_delays(relayed):
    desk = Desk(relayed.world)
    relayed.outage = lambda _: time.sleep(0.3)
    try:
        relayed.world.send_raw(**desk.record_with_a_new_field(Open("a")))
        assert desk.seen(1) == ["open"]
    finally:
        relayed.outage = None


def test_10_a_worker_does_not_start_on_a_registry_that_is_not_the_provisioned_one(relayed):
    relayed.outage = OUTAGES["swapped for an empty one"]
    try:
        worker = relayed.world.spawn(env={"SAGA_REGISTRY_URL": relayed.url})
        assert worker.wait(60) == 1
        assert "not the one that was provisioned" in worker.output()
    finally:
        relayed.outage = None
