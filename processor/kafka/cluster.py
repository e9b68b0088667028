"""Makes Kafka clients from the settings, and explains their errors."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from processor.core import limits
from processor.core.errors import SagaError
from processor.settings import Settings

TIMEOUT = 10.0

T = TypeVar("T")

_COMMON = {
    "client.id": "saga",
    "enable.metrics.push": False,
    "socket.nagle.disable": True,
    "socket.keepalive.enable": True,
    "reconnect.backoff.max.ms": 1000,
    "topic.metadata.refresh.interval.ms": 30_000,
    "log_level": 0,
}
_PRODUCER = {"compression.type": "lz4", "message.max.bytes": limits.EMISSION_BYTES}
_CONSUMER = {"fetch.wait.max.ms": 50, "fetch.queue.backoff.ms": 10, "fetch.error.backoff.ms": 100}

# What a guarantee rests on. No pass-through setting may change these.
_FIXED = {
    # By default a client starts over after a broker restart, and transactional calls then hang.
    "metadata.recovery.strategy": "none",
    "allow.auto.create.topics": False,
}
_FIXED_PRODUCER = {"enable.idempotence": True, "partitioner": "murmur2_random"}
_FIXED_CONSUMER = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "isolation.level": "read_committed",
    "auto.offset.reset": "error",
    "enable.partition.eof": True,
}
_GUARDED = {
    *_FIXED,
    *_FIXED_PRODUCER,
    *_FIXED_CONSUMER,
    *("bootstrap.servers", "metadata.broker.list", "acks", "request.required.acks", "transactional.id"),
    *("group.id", "group.instance.id", "group.protocol", "partition.assignment.strategy", "message.max.bytes"),
    *("batch.size", "delivery.report.only.error", "queue.buffering.max.messages", "queue.buffering.max.kbytes"),
}


class KafkaTroubleError(SagaError):
    """Kafka is away or refuses us."""


class Cluster:
    def __init__(self, settings: Settings) -> None:
        self.bootstrap = settings.need("kafka_bootstrap")
        self._own = {key: value.get_secret_value() for key, value in settings.kafka.items()}
        self.last_error: KafkaError | None = None  # Of any connection: it says why a call timed out.
        if guarded := sorted(_GUARDED & self._own.keys()):
            names = ", ".join(f"SAGA_KAFKA_{key.upper().replace('.', '_')}" for key in guarded)
            raise SagaError(f"{names} would break a guarantee, so the processor sets it. Unset it.")

    @cached_property
    def admin(self) -> AdminClient:
        return self._client(AdminClient, {}, {})

    def producer(self, tuning: Mapping[str, Any] = {}, fixed: Mapping[str, Any] = {}) -> Producer:
        """The user's settings go over `tuning`, and `fixed` goes over those."""
        return self._client(Producer, {**_PRODUCER, **tuning}, {**_FIXED_PRODUCER, **fixed})

    def consumer(self, group: str, tuning: Mapping[str, Any] = {}, fixed: Mapping[str, Any] = {}) -> Consumer:
        """`group` is the app's name. Only a consumer that subscribes joins that group."""
        return self._client(Consumer, {**_CONSUMER, **tuning}, {**_FIXED_CONSUMER, "group.id": group, **fixed})

    @contextmanager
    def asking(self, what: str) -> Iterator[None]:
        """Turns Kafka's errors into one sentence. `what` follows "failed to"."""
        try:
            yield
        except KafkaException as exception:
            raise self.trouble(what, exception.args[0]) from None

    def trouble(self, what: str, error: KafkaError) -> KafkaTroubleError:
        if error.code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT, KafkaError._ALL_BROKERS_DOWN):
            if "admin" in vars(self):
                self.admin.poll(0)
            cause, remedy = (self.last_error or error).str(), "Check that it is up, and SAGA_KAFKA_BOOTSTRAP."
        elif "AUTHORIZATION" in error.name():
            cause, remedy = error.str(), "Grant the rights that `saga provision --print` lists."
        else:
            cause, remedy = error.str(), ""
        return KafkaTroubleError(f"Kafka at {self.bootstrap} failed to {what}: {cause}. {remedy}".strip())

    def _client(self, kind: Callable[[dict[str, Any]], T], tuning: Mapping[str, Any], fixed: Mapping[str, Any]) -> T:
        config = {**_COMMON, **tuning, **self._own, **_FIXED, **fixed}
        try:
            return kind({**config, "bootstrap.servers": self.bootstrap, "error_cb": self._note})
        except KafkaException as exception:
            raise SagaError(f"A SAGA_KAFKA_* setting is wrong: {exception.args[0].str()}.") from None

    def _note(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self.last_error = error
