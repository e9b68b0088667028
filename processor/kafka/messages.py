"""Reads the Kafka client's messages."""

import gc
import time
from collections.abc import Iterator, Mapping
from operator import methodcaller

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition

from processor.core.instance import Headers, Record
from processor.kafka.catalog import Partition
from processor.kafka.cluster import TIMEOUT

# The client returns its list with the decoding error still set. A plain call notices that only until the interpreter
# has specialised it; after that, the error would strike somewhere else.
_headers = methodcaller("headers")


def headers_of(message: Message) -> Headers:
    """A name that is not UTF-8 becomes U+FFFD, since the client cannot give its bytes."""
    try:
        return _headers(message) or []
    except (SystemError, UnicodeDecodeError):
        # The client has left tuples with a null name behind. Indexing one would crash; the collector skips nulls.
        parts = [gc.get_referents(pair)[::-1] for pair in message.headers() or []]
        mended: Headers = [(each[0], each[1]) if len(each) == 2 else ("\ufffd", each[0]) for each in parts]
        message.set_headers(mended)  # type: ignore[arg-type]
        return mended


def record_of(message: Message) -> Record:
    origin = message.topic() or "", message.partition() or 0, message.offset() or 0
    return Record(*origin, message.timestamp()[1], message.key(), message.value(), headers_of(message))


def read_range(
    consumer: Consumer,
    ends: Mapping[Partition, int],
    starts: Mapping[Partition, int] = {},
    patience: float = 3 * TIMEOUT,
) -> Iterator[Message]:
    """Each committed message before the ends. Raises if nothing comes for `patience` seconds."""
    left = {partition: end for partition, end in ends.items() if end > starts.get(partition, 0)}
    consumer.assign([TopicPartition(*partition, starts.get(partition, OFFSET_BEGINNING)) for partition in left])
    deadline = time.monotonic() + patience
    while left:
        if (first := consumer.poll(0.1)) is None:
            if time.monotonic() > deadline:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            continue
        for message in (first, *consumer.consume(1000, 0)):
            partition, offset, error = (
                (message.topic() or "", message.partition() or 0),
                message.offset() or 0,
                message.error(),
            )
            if error is not None and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if error is None and offset < left.get(partition, 0):
                yield message
            if offset + (error is None) >= left.get(partition, 0):
                left.pop(partition, None)
        deadline = time.monotonic() + patience
    consumer.unassign()
