"""Finds a record's type, tenant and ids, wherever its topic keeps them."""

import base64
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import UUID

import msgspec

from processor.core.errors import MissingHeaderError, TooLargeError, UnreadableError
from processor.core.instance import Record
from processor.core.topics import Place, Topic
from processor.wire.payloads import MAX_PAYLOAD_BYTES, Payloads

Where = str | Place | tuple[str, ...]  # A header's name, another place, or a path into the payload.
Found = dict[Any, bytes | None]  # The headers. `get` takes any Where that the topic or its sagas declare.


class _ConnectSchema(msgspec.Struct):
    type: str
    optional: bool


class _ConnectEnvelope(msgspec.Struct, forbid_unknown_fields=True):
    schema: _ConnectSchema
    payload: msgspec.Raw


_connect = msgspec.json.Decoder(_ConnectEnvelope).decode
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_MALFORMED = (msgspec.MsgspecError, ValueError, RecursionError)


def where(place: Place | str) -> Where:
    if isinstance(place, str):
        return tuple(place.split("."))
    return place.name if place.kind == "header" else place


def as_text(value: object) -> bytes | None:
    """An id from a payload: a string, an integer or a UUID."""
    if type(value) is str:
        return value.encode()
    return str(value).encode() if isinstance(value, int | UUID) and not isinstance(value, bool) else None


def missing(what: str, place: Where) -> UnreadableError:
    if isinstance(place, str):
        return MissingHeaderError(f"The record has no {what}: its header {place} is missing or empty.")
    if isinstance(place, tuple):
        return UnreadableError(
            f"The record has no {what}: its field {'.'.join(place)} holds no string, integer or UUID."
        )
    return UnreadableError(f"The record has no {what}: its {place.kind} is missing or empty.")


def opener(
    topic: Topic, topic_id: str, payloads: Payloads, wanted: list[Where]
) -> Callable[[Record], tuple[Found, bytes | None]]:
    """A function that gives what is found on a record, and its payload."""
    unwrap = {"avro": _binary, "json": _json, "cloudevents-json": _structured}[topic.format]
    if all(isinstance(place, str) for place in wanted):
        return unwrap

    def open_record(record: Record) -> tuple[Found, bytes | None]:
        headers, value = unwrap(record)
        found = _Places(headers)
        found.record, found.topic_id, found.data = record, topic_id, None
        found.decode = lambda: payloads.plain(topic.format, value, headers)
        return found, value

    return open_record


def _binary(record: Record) -> tuple[Found, bytes | None]:
    return dict(record.headers), record.value


def _json(record: Record) -> tuple[Found, bytes | None]:
    return dict(record.headers), _bare(record.value)


def _bare(value: bytes | None) -> bytes | None:
    """Takes off what Kafka Connect's JsonConverter puts around an object: its schema, and the quotes of a text column.

    What is malformed stays as it is, for the payload's reader to refuse if a saga takes it.
    """
    if value and value.startswith((b'"', b'{"schema":{"type":')):
        with suppress(*_MALFORMED):
            if value[:1] == b"{":
                value = bytes(_connect(value).payload)
            if value[:1] == b'"':
                value = msgspec.json.decode(value, type=str).encode()
    return value


def _structured(record: Record) -> tuple[Found, bytes | None]:
    """Turns a CloudEvent in structured mode into one in binary mode."""
    found: Found = dict(record.headers)
    if b"application/cloudevents" not in (found.get("content-type") or b"").lower() and found.get("ce_type"):
        return found, record.value  # The binding lets a topic mix both modes.
    if (size := len(record.value or b"")) > MAX_PAYLOAD_BYTES:
        raise TooLargeError(f"The value has {size:,} bytes, and the limit is {MAX_PAYLOAD_BYTES:,}.")
    try:
        members = _members((record.value or b"").removeprefix(b"\xef\xbb\xbf"))
        data, encoded = members.pop("data", None), members.pop("data_base64", None)
        for name, member in members.items():
            found[name if name in ("traceparent", "tracestate") else f"ce_{name}"] = as_text(
                msgspec.json.decode(member)
            )
        if encoded is not None and data is None:
            return found, base64.b64decode(msgspec.json.decode(encoded, type=str), validate=True)
        return found, b"{}" if data is None or bytes(data) == b"null" else _bare(bytes(data))
    except _MALFORMED as error:
        raise UnreadableError(f"The value is not a CloudEvent in JSON: {str(error)[:200]}.") from None


class _Places(Found):
    """Looks in the payload only when asked, since most of a shared topic may be of no interest."""

    __slots__ = ("data", "decode", "record", "topic_id")
    record: Record
    topic_id: str
    decode: Callable[[], tuple[str, Any]]
    data: tuple[str, Any] | None

    def get(self, place: Any, default: Any = None) -> Any:
        if isinstance(place, str):
            return super().get(place, default)
        if isinstance(place, Place) and place.kind != "record-name":
            if place.kind == "offset":
                return f"{self.topic_id}/{self.record.partition}/{self.record.offset}".encode()
            return self.record.key if place.kind == "key" else place.name.encode()
        self.data = self.data or self.decode()
        name, value = self.data
        if isinstance(place, Place):
            return name.encode()
        for field in place:
            value = value.get(field) if isinstance(value, dict) else None
        return as_text(value)
