"""Finds an app's manifest in Kafka."""

from contextlib import closing

from processor.core.errors import SagaError
from processor.kafka import catalog
from processor.kafka.cluster import Cluster
from processor.kafka.messages import read_range
from processor.stored import manifest
from processor.stored.manifest import Manifest, OwnTopics


def latest(cluster: Cluster, app: str) -> tuple[Manifest | None, int]:
    """The manifest, if there is one, and the offset after it."""
    topic = OwnTopics.of(app).manifest
    if not catalog.describe(cluster, [topic]):
        return None, 0
    with cluster.asking(f"read the topic {topic}"), closing(cluster.consumer(app)) as consumer:
        ends = catalog.offsets(consumer, [(topic, 0)])
        values = [message.value() for message in read_range(consumer, ends) if message.key() == manifest.KEY]
    return manifest.decode(values[-1]) if values else None, ends[topic, 0]


def required(cluster: Cluster, app: str) -> tuple[Manifest, int]:
    found, end = latest(cluster, app)
    if found is None:
        raise SagaError(
            f"The app {app} was never provisioned on Kafka at {cluster.bootstrap}. "
            "Run `saga provision APP --partitions N`."
        )
    return found, end
