"""What Kafka says about topics."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic, sleep

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import ConfigResource, ResourceType

from processor.kafka.cluster import TIMEOUT, Cluster

Partition = tuple[str, int]
LATEST, EARLIEST = -1, -2

_PAUSE = 0.05
_LEADER_MOVED = {
    *("NOT_LEADER_FOR_PARTITION", "LEADER_NOT_AVAILABLE", "FENCED_LEADER_EPOCH", "UNKNOWN_LEADER_EPOCH"),
    *("OFFSET_NOT_AVAILABLE", "UNKNOWN_TOPIC_OR_PART", "_DESTROY_BROKER", "_TRANSPORT", "_UNKNOWN_PARTITION"),
}


@dataclass(frozen=True)
class TopicFacts:
    id: str
    partitions: int


def describe(
    cluster: Cluster, names: Iterable[str], timeout: float = TIMEOUT, purpose: str = "describe"
) -> dict[str, TopicFacts]:
    """Leaves out the topics that do not exist. A refusal names the right that `purpose` needs."""
    facts = {}
    for name, answer in cluster.admin.describe_topics(
        TopicCollection(sorted(set(names))), request_timeout=timeout
    ).items():
        try:
            topic = answer.result()
            facts[name] = TopicFacts(str(topic.topic_id), len(topic.partitions))
        except KafkaException as exception:
            if exception.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                with suppress(KafkaException):  # librdkafka would go on asking the same broker, even a dead one.
                    cluster.admin.list_topics(name, 0.5)
                raise cluster.trouble(f"{purpose} the topic {name}", exception.args[0]) from None
    return facts


def configs(cluster: Cluster, names: Iterable[str]) -> dict[str, dict[str, str]]:
    resources = [ConfigResource(ResourceType.TOPIC, name) for name in sorted(set(names))]
    found = {}
    for resource, answer in cluster.admin.describe_configs(resources, request_timeout=TIMEOUT).items():
        with cluster.asking(f"describe the configs of the topic {resource.name}"):
            found[resource.name] = {key: entry.value for key, entry in answer.result().items()}
    return found


def offsets(
    consumer: Consumer, partitions: Iterable[Partition], time: int = LATEST, timeout: float = TIMEOUT
) -> dict[Partition, int]:
    """LATEST is the last stable offset for a read_committed consumer, and the high watermark for any other.

    For a time after the last record, the offset is negative.
    """
    if not (asked := [TopicPartition(*partition, time) for partition in partitions]):
        return {}
    deadline = monotonic() + timeout
    while True:
        try:
            return by_partition(consumer.offsets_for_times(asked, max(deadline - monotonic(), _PAUSE)))
        except KafkaException as exception:
            if exception.args[0].name() not in _LEADER_MOVED or monotonic() > deadline:
                raise
        # librdkafka repeats the question under the old leader's epoch, and keeps "no leader" until its next refresh.
        sleep(_PAUSE)
        for topic in {each.topic for each in asked}:
            consumer.list_topics(topic, max(deadline - monotonic(), _PAUSE))


def by_partition(answers: list[TopicPartition]) -> dict[Partition, int]:
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
    return {(answer.topic, answer.partition): answer.offset for answer in answers}
