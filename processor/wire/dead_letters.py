"""A dead letter: the refused record untouched, with `saga_*` headers after its own."""

import msgspec
from msgspec import Struct

from processor.core import limits
from processor.core.errors import UnreadableError
from processor.core.instance import Headers, Record

_ROOM = limits.OWN_TOPIC_BYTES - (64 << 10)

# The Kafka client gives nothing of a record whose batch it cannot unpack. Its stand-in has this very list for headers.
UNPACKABLE: Headers = [("saga_unpackable", None)]
BAD_COMPRESSION = "bad-compression"


class DeadLetter(Struct):
    record: Record
    reason: str
    error: str
    saga: str | None
    pointer: bool  # The record did not fit: only its origin is here.


def encode(record: Record, saga: str | None, reason: str, error: str) -> tuple[bytes | None, bytes | None, Headers]:
    """Value, key and headers."""
    notes = {"saga_reason": reason, "saga_error": error[:4000], "saga_topic": record.topic}
    notes |= {"saga_partition": str(record.partition), "saga_offset": str(record.offset), "saga_time": str(record.time)}
    if saga is not None:
        notes["saga_name"] = saga
    if pointer := record.headers is UNPACKABLE or len(msgspec.msgpack.encode(record)) + 4 * len(record.headers) > _ROOM:
        notes["saga_pointer"] = "true"
    ours: Headers = [(name, text.encode(errors="backslashreplace")) for name, text in notes.items()]
    return (None, None, ours) if pointer else (record.value, record.key, record.headers + ours)


def decode(value: bytes | None, key: bytes | None, headers: Headers) -> DeadLetter:
    try:
        # The record may once have been a dead letter elsewhere, so ours are those from the last reason on.
        first = max(index for index, (name, _) in enumerate(headers) if name == "saga_reason")
        notes = {name: (text or b"").decode() for name, text in headers[first:]}
        origin = notes["saga_topic"], int(notes["saga_partition"]), int(notes["saga_offset"]), int(notes["saga_time"])
        record = Record(*origin, key, value, headers[:first])
        return DeadLetter(
            record, notes["saga_reason"], notes["saga_error"], notes.get("saga_name"), "saga_pointer" in notes
        )
    except (ValueError, KeyError):
        raise UnreadableError("The record lacks the saga_* headers of a dead letter.") from None
