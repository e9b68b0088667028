"""Looks at the running app from outside, as another team's service would: through Kafka and SQL."""

import functools
import io
import json
from contextlib import closing
from typing import Any

import fastavro
import psycopg
from confluent_kafka import OFFSET_BEGINNING, Message, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient

from processor.demo.checker import Ending, Observed, Order, Row
from processor.devstack.deployment import HOMES
from processor.examples.fulfilment import app
from processor.kafka import catalog
from processor.kafka.cluster import TIMEOUT, Cluster
from processor.kafka.messages import headers_of, read_range
from processor.settings import Settings
from processor.stored.manifest import OwnTopics

_OWN = OwnTopics.of(app.name)
_OUTCOMES = {b"shipping.order-fulfilled.v1": "fulfilled", b"shipping.order-cancelled.v1": "cancelled"}
_ROWS = "SELECT tenant, business_id, status, state->'payments', state->'amount_cents' FROM saga.instances"


class Observer:
    def __init__(self, settings: Settings) -> None:
        self._cluster, self._postgres = Cluster(settings), settings.need("postgres_url")
        registry: Any = SchemaRegistryClient(settings.registry_config)
        self._schema = functools.cache(lambda id: fastavro.parse_schema(json.loads(registry.get_schema(id).schema_str)))
        self._offsets = self._cluster.consumer(app.name, fixed={"isolation.level": "read_uncommitted"})
        self._live = self._cluster.consumer(app.name)
        self._live.assign([TopicPartition(*each, OFFSET_BEGINNING) for each in _partitions("shipping")])

    def close(self) -> None:
        self._live.close()
        self._offsets.close()

    def new_endings(self) -> list[tuple[Order, Ending]]:
        return [self._ending(message) for message in self._live.consume(10_000, 0) if not message.error()]

    def homes(self) -> dict[str, list[int]]:
        """Each worker's, as Kafka's group coordinator has them. Empty while they are being dealt anew."""
        with self._cluster.asking("describe the app's group"):
            group = self._cluster.admin.describe_consumer_groups([app.name], request_timeout=TIMEOUT)[app.name].result()
        owned = {member.client_id: member.assignment.topic_partitions for member in group.members}
        return {worker: sorted(each.partition for each in homes) for worker, homes in owned.items() if homes}

    def all_input_is_taken(self) -> bool:
        partitions = _partitions("orders", "payments", _OWN.inbox)
        with self._cluster.asking("give the app's offsets"):
            taken = catalog.by_partition(self._offsets.committed([TopicPartition(*p) for p in partitions], TIMEOUT))
            return all(max(taken[each], 0) >= end for each, end in catalog.offsets(self._offsets, partitions).items())

    def rows(self) -> dict[Order, Row]:
        with psycopg.connect(self._postgres) as connection:
            return {(tenant, order): Row(*rest) for tenant, order, *rest in connection.execute(_ROWS)}

    def everything(self) -> Observed:
        """Reads the committed output afresh, up to its very end."""
        with self._cluster.asking("give the app's output"), closing(self._cluster.consumer(app.name)) as consumer:
            ends = catalog.offsets(self._offsets, _partitions("shipping", _OWN.dead_letters))
            messages = list(read_range(consumer, ends))
        endings = [self._ending(message) for message in messages if message.topic() == "shipping"]
        return Observed(endings, self.rows(), len(messages) - len(endings))

    def _ending(self, message: Message) -> tuple[Order, Ending]:
        headers, value = {name: text or b"" for name, text in headers_of(message)}, message.value() or b""
        data: Any = fastavro.schemaless_reader(io.BytesIO(value[5:]), self._schema(int.from_bytes(value[1:5])))
        ending = Ending(_OUTCOMES[headers["ce_type"]], data["payments"], data["amount_cents"])
        return (headers["ce_tenantid"].decode(), data["order_id"]), ending


def _partitions(*topics: str) -> list[catalog.Partition]:
    return [(topic, number) for topic in topics for number in range(HOMES)]
