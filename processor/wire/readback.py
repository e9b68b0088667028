"""Whether an event, read back, is the event that was written. msgspec itself writes any value in any field."""

import dataclasses
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec


def difference(sent: Any, read: Any, path: str = "") -> tuple[str, Any, Any] | None:
    """The first path at which the two differ, and their values there. A tuple may stand for a list."""
    if sent is read or sent == read:
        return None
    if type(sent) is type(read) is float and sent != sent and read != read:
        return None
    if type(sent) is type(read) is datetime and sent.tzinfo and read.tzinfo and not sent - read:
        return None  # In the hour that a zone repeats, == is never true across zones.
    ours, theirs = dict(parts(sent)), dict(parts(read))
    alike = type(sent) is type(read) or {type(sent), type(read)} == {list, tuple}
    if not alike or ours.keys() != theirs.keys() or not (ours or isinstance(sent, list | tuple)):
        return path, sent, read
    return next(filter(None, (difference(ours[step], theirs[step], path + step) for step in ours)), None)


def parts(value: Any) -> Iterator[tuple[str, Any]]:
    """What a value holds, each with its step of a path."""
    if isinstance(value, msgspec.Struct):
        yield from ((f".{name}", getattr(value, name)) for name in value.__struct_fields__)
    elif dataclasses.is_dataclass(value):
        yield from ((f".{field.name}", getattr(value, field.name)) for field in dataclasses.fields(value))
    elif isinstance(value, dict):
        yield from ((f"[{key!r}]", item) for key, item in value.items())
    elif isinstance(value, list | tuple):
        yield from ((f"[{index}]", item) for index, item in enumerate(value))
