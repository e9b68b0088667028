"""One tenant's view of the lab app, so that tests can share a worker."""

import json
import time
import uuid
from contextlib import contextmanager
from functools import lru_cache

from confluent_kafka import Producer, murmur2

from processor.admin.clients import Clients
from processor.admin.dispatch import Dispatch
from processor.kafka.cluster import Cluster
from processor.stored.changelog import decode_instance
from processor.wire.avro.schemas import schema_of
from processor.wire.registry import Registry
from tests.guarantees.lab import Act, Open
from tests.world import World

LAB = "tests.guarantees.lab:app"
HOMES = 2
HOUR = 3_600_000
WHILE = 0.7  # Seconds in which a timeout that nothing holds back would fire.


def now():
    return time.time_ns() // 10**6


def sleep_until(millis):
    time.sleep(max(0, millis - now()) / 1000)


def lab_world(kafka, registry, folder, **partitions):
    world = World(kafka, registry, folder, LAB, {"LAB_FOLDER": str(folder), "SAGA_STEP_TIMEOUT_SECONDS": "2"})
    world.provision(HOMES, **partitions)
    for topic in ("reports", "dead-letters", "journal", "handovers", "narrow"):
        world.read(topic)  # A reader's first answer is empty, since it is still connecting.
    return world


@lru_cache(1)
def _dispatch(world):
    return Dispatch(Clients(Cluster(world.settings), world.name))


def tenant_at(home, homes=HOMES):
    """A new tenant that lives in this home."""
    return next(name for name in iter(lambda: uuid.uuid4().hex[:12], None) if murmur2(name.encode(), homes) == home)


@contextmanager
def uncommitted(world, record, partition):
    """The record is in Kafka throughout the block, but no worker can read it before the block's end."""
    producer = Producer({"bootstrap.servers": world.kafka.bootstrap, "transactional.id": uuid.uuid4().hex})
    producer.init_transactions(60)
    producer.begin_transaction()
    topic = world.topic(record["topic"])
    producer.produce(topic, record["value"], record["key"], partition, headers=record["headers"])
    assert producer.flush(60) == 0
    try:
        yield
    finally:
        producer.commit_transaction(60)


def no_timeouts(desk):
    """Holds the horizon back, by an open transaction on a partition that the desk's home does not read."""
    return uncommitted(desk.world, desk.record(Act(""), ce_type=b"noise"), 1 - desk.home)


class Desk:
    def __init__(self, world, home=0, tenant=None):
        self.world, self.home, self.tenant = world, home, tenant or tenant_at(home)

    def record(self, event, id=None, **headers):
        """`headers` replace the usual ones. None leaves one out."""
        record = self.world.record(event, self.tenant, id)
        merged = dict(record["headers"]) | headers
        return record | {"headers": [(name, value) for name, value in merged.items() if value is not None]}

    def record_with_a_new_field(self, event, kind="null", written=b""):
        """As a producer would write it that has just registered a schema with one more field."""
        schema, name = schema_of(type(event)), f"f{uuid.uuid4().hex}"
        schema = schema | {"fields": [*schema["fields"], {"name": name, "type": kind}]}
        number, record = Registry({"url": self.world.registry.url}).register(name, schema), self.record(event)
        return record | {"value": b"\0" + number.to_bytes(4) + record["value"][5:] + written}

    def send(self, *events, id=None, partition=-1, at=0, **headers):
        for event in events:
            self.world.send_raw(**self.record(event, id, **headers), partition=partition, timestamp=at)

    def open(self, case="a", *fields, **options):
        """Starts a case, and waits until it runs."""
        before = len(self.reports(0, case))
        self.send(Open(case, *fields), **options)
        return self.reports(before + 1, case)[before]

    def reports(self, count, case=None):
        """Waits for at least this many, and gives all."""
        return self._expect("reports", count, lambda each: case is None or each.data["case"] == case)

    def seen(self, count, case="a"):
        """What the case has seen after this many steps. It fails if there are more reports."""
        reports = self.reports(count, case)
        assert len(reports) == count, [each.data for each in reports]
        return reports[-1].data["seen"]

    def letters(self, count):
        return self._expect("dead-letters", count)

    def reasons(self, count):
        return [letter.headers["saga_reason"] for letter in self.letters(count)]

    def history(self, case="a"):
        """The result and detail of each of the instance's entries in the journal."""
        ours = [page for page in self.world.read("journal") if self.tenant.encode() in page.value]
        pages = [json.loads(page.value)[1] for page in ours if page.key == b"entries"]
        return [(entry[8], entry[14]) for page in pages for entry in page if entry[1:3] == [self.tenant, case]]

    def noted(self, result, count=1, case="a"):
        """Waits for this many entries with the result, and gives the last one's detail."""

        def details():
            return [detail for each, detail in self.history(case) if each == result][count - 1 :]

        return self.world.until(details, f"{count} entries that say {result}")[-1]

    def command(self, action, case="a", saga="lab.case", **more):
        dispatch = _dispatch(self.world)
        [reply] = dispatch.send([dispatch.command(action, saga, self.tenant, case, **more)], 60)
        return reply

    def instance(self, case="a", saga="lab.case"):
        stored = self.command("inspect", case, saga).instance
        return stored and decode_instance(stored)

    def mend(self, action="retry", case="a"):
        (self.world.folder / self.tenant).touch()
        assert self.command(action, case, failure=self.instance(case).failure.id).outcome == "done"

    def pass_time(self):
        """Returns once the home has fired all timeouts that are due now."""
        self.send(Open(case := f"clock {uuid.uuid4()}", "clock", "ring", 50))
        self.reports(2, case)

    def _expect(self, topic, count, wanted=lambda _: True):
        def ours():
            return [each for each in self.world.read(topic) if each.tenant == self.tenant and wanted(each)]

        self.world.until(lambda: len(ours()) >= count, f"{count} records of {self.tenant:.20} on {topic}")
        return ours()
