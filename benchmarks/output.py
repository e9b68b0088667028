"""Reads what an app committed to a topic, and checks it without the product's code."""

import io
import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import fastavro
from confluent_kafka import OFFSET_BEGINNING, Consumer, IsolationLevel, Message, TopicPartition
from confluent_kafka.admin import OffsetSpec
from confluent_kafka.schema_registry import SchemaRegistryClient

from benchmarks.bench import FailedError
from benchmarks.traffic import Ending
from processor.devstack import Kafka

HEADERS = {"ce_specversion", "ce_id", "ce_type", "ce_source", "ce_time", "content-type", "ce_tenantid", "ce_subject"}
HEADERS |= {"ce_correlationid", "ce_causationid", "ce_authtype", "ce_authid"}

Offsets = dict[int, int]


def stable_offsets(kafka: Kafka, topic: str, partitions: int) -> Offsets:
    latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
    wanted = {TopicPartition(topic, number): latest for number in range(partitions)}
    answers = kafka.admin.list_offsets(wanted, isolation_level=IsolationLevel.READ_COMMITTED)
    return {where.partition: answer.result(30).offset for where, answer in answers.items()}


class Output:
    """Its consumer is paused unless it is read, so that it fetches nothing while a clock runs."""

    def __init__(self, kafka: Kafka, registry_url: str, topic: str, partitions: int) -> None:
        self._kafka, self._topic, self._registry = kafka, topic, SchemaRegistryClient({"url": registry_url})
        config = {"group.id": "benchmarks", "enable.auto.commit": False, "isolation.level": "read_committed"}
        config |= {"fetch.wait.max.ms": 50, "fetch.queue.backoff.ms": 10, "log_level": 0}
        self.consumer = Consumer({"bootstrap.servers": kafka.bootstrap, **config})
        self._partitions = [TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(partitions)]
        self._schemas: dict[bytes, Any] = {}
        self.consumer.assign(self._partitions)
        self.consumer.pause(self._partitions)
        self.last: Offsets = {}  # Of the last record that was read.

    def close(self) -> None:
        self.consumer.close()

    def ends(self) -> Offsets:
        return stable_offsets(self._kafka, self._topic, len(self._partitions))

    def resume(self) -> None:
        self.consumer.resume(self._partitions)

    def read(self) -> Iterator[Ending]:
        """What has been committed since the last call."""
        ends, deadline = self.ends(), time.monotonic() + 120
        self.resume()
        while any(max(at.offset, 0) < ends[at.partition] for at in self.consumer.position(self._partitions)):
            yield from (self.decode(message) for message in self.consumer.consume(10_000, 0.01) if not message.error())
            if time.monotonic() > deadline:
                raise FailedError(f"The topic {self._topic} could not be read to its end.")
        self.consumer.pause(self._partitions)

    def decode(self, message: Message) -> Ending:
        record: Any = message
        value, headers = record.value(), dict(record.headers())
        if not headers.keys() >= HEADERS:
            raise FailedError(f"An ending lacks {', '.join(sorted(HEADERS - headers.keys()))}.")
        if (frame := value[:5]) not in self._schemas:
            text = self._registry.get_schema(int.from_bytes(frame)).schema_str
            self._schemas[frame] = fastavro.parse_schema(json.loads(text or ""))
        body: Any = fastavro.schemaless_reader(io.BytesIO(value[5:]), self._schemas[frame])
        self.last[record.partition()] = record.offset()
        totals = body["payments"], body["amount_cents"]
        return headers["ce_type"], headers["ce_tenantid"], body["order_id"].encode(), *totals


def compare(found: Iterable[Ending], expected: Iterable[Ending]) -> None:
    """Raises unless exactly the expected endings were found, each as often as expected."""
    got, wanted = Counter(found), Counter(expected)
    if got.items() != wanted.items():
        missing, extra = wanted - got, got - wanted
        raise FailedError(
            f"{missing.total():,} endings are missing, such as {list(missing)[:1]}, "
            f"and {extra.total():,} are wrong or extra, such as {list(extra)[:1]}."
        )
