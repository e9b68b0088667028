"""Exactly-once sagas on Kafka."""

from processor.core.declarations import Event, Saga, Timeout
from processor.core.topics import KEY, OFFSET, RECORD_NAME, Topic, fixed, header

__all__ = ["KEY", "OFFSET", "RECORD_NAME", "Event", "Saga", "Timeout", "Topic", "fixed", "header"]
