"""Writes events to an app's input topics."""

from collections.abc import Iterable, Mapping
from typing import Any

from confluent_kafka import Producer

from benchmarks.traffic import Event


class Sender:
    """Records go where Java would put their tenant, unless `partitions` has another place for it."""

    def __init__(self, bootstrap: str, topics: Mapping[str, str], config: Mapping[str, Any]) -> None:
        defaults = {"partitioner": "murmur2_random", "enable.idempotence": True, "log_level": 0}
        self.producer = Producer({"bootstrap.servers": bootstrap, **defaults, **config})
        self.topics, self.partitions = topics, dict[bytes, int]()
        for topic in topics.values():
            self.producer.list_topics(topic, timeout=30)

    def queue(self, events: Iterable[Event], timestamp: int = 0) -> None:
        produce, poll, topics, place = self.producer.produce, self.producer.poll, self.topics, self.partitions.get
        for number, ((topic, shared, frame), tenant, event_id, body) in enumerate(events):
            if not number % 5000:
                self.make_room()
            headers: Any = [*shared, ("ce_id", event_id), ("ce_tenantid", tenant)]
            produce(topics[topic], frame + body, tenant, place(tenant, -1), None, None, timestamp, headers)
        poll(0)

    def make_room(self) -> None:
        """For 5,000 more records."""
        self.producer.poll(0)
        while len(self.producer) > 80_000:
            self.producer.poll(0.005)
