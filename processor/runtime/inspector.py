"""Asks Kafka how far things are. Every call blocks, briefly, and any thread may make it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from confluent_kafka import Consumer, ConsumerGroupState, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from processor.kafka import catalog
from processor.kafka.catalog import Partition
from processor.kafka.cluster import Cluster

PATIENCE = 2.0
WRITTEN, STABLE = "read_uncommitted", "read_committed"


class Inspector:
    def __init__(self, cluster: Cluster, app: str) -> None:
        self._cluster, self._app = cluster, app
        self._idle: dict[str, list[Consumer]] = {WRITTEN: [], STABLE: []}
        self._admins: list[AdminClient] = []

    def high_watermarks(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        with self._consumer(WRITTEN) as consumer:
            return catalog.offsets(consumer, partitions, timeout=PATIENCE)

    def stable_offsets(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        with self._consumer(STABLE) as consumer:
            return catalog.offsets(consumer, partitions, timeout=PATIENCE)

    def committed(self, partitions: Iterable[Partition], level: str = WRITTEN) -> dict[Partition, int]:
        """At the level STABLE, it waits until the transactions that hold offsets for these have ended."""
        with self._consumer(level) as consumer:
            return catalog.by_partition(consumer.committed([TopicPartition(*each) for each in partitions], PATIENCE))

    def vanished_owners(self, inboxes: Iterable[Partition]) -> set[str]:
        """The workers that last committed for these homes, and are no longer in the group."""
        with self._consumer(WRITTEN) as consumer:
            answers = consumer.committed([TopicPartition(*each) for each in inboxes], PATIENCE)
        if not (owners := {answer.metadata for answer in answers if answer.metadata}):
            return set()
        return owners - {member.group_instance_id for member in self._group().members}

    def shares(self) -> dict[str, int]:
        """How many homes each worker was assigned. Nothing during a rebalance, or a change of coordinator."""
        try:
            group = self._group()
        except KafkaException:
            return {}
        members = group.members if group.state == ConsumerGroupState.STABLE else []
        return {member.group_instance_id or "": len(member.assignment.topic_partitions) for member in members}

    def _group(self) -> Any:
        try:
            admin = self._admins.pop()
        except IndexError:
            admin = self._cluster.new_admin()
        group = admin.describe_consumer_groups([self._app], request_timeout=PATIENCE)[self._app].result()
        admin.poll(0)
        self._admins.append(admin)  # Not after a failure: an admin client never forgets a group's old coordinator.
        return group

    def forget_topics(self) -> None:
        """librdkafka would not see added partitions for a while."""
        self._idle = {WRITTEN: [], STABLE: []}

    @contextmanager
    def _consumer(self, level: str) -> Iterator[Consumer]:
        # The client lets one thread at a time into a consumer, and a slow question must not hold up a commit.
        idle = self._idle[level]
        try:
            consumer = idle.pop()
        except IndexError:
            consumer = self._cluster.consumer(self._app, fixed={"isolation.level": level})
        try:
            yield consumer
        finally:
            consumer.poll(0)  # Connection errors queue up until then.
            idle.append(consumer)
