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


def types_within(info: Any, path: str = "", seen: set[int] | None = None) -> Iterator[tuple[str, Any]]:
    """Each type in one of `msgspec.inspect`, with the path of its field."""
    seen = set() if seen is None else seen
    if id(info) in seen:
        return
    seen.add(id(info))
    yield path, info
    for step, inner in _inner_types(info):
        yield from types_within(inner, path + step, seen)


def _inner_types(info: Any) -> Iterator[tuple[str, Any]]:
    yield from (("", getattr(info, name)) for name in ("type", "item_type", "value_type") if hasattr(info, name))
    yield from (("", each) for name in ("types", "item_types") for each in getattr(info, name, ()))
    yield from ((f".{field.name}", field.type) for field in getattr(info, "fields", ()))


def naive_moment(value: Any, info: Any, path: str = "") -> str | None:
    """The path of a datetime without a time zone, in a field that is not declared as a local time."""
    if isinstance(info, msgspec.inspect.DateTimeType):
        return path if isinstance(value, datetime) and value.tzinfo is None and info.tz is None else None
    held = dict(parts(value))
    for step, inner in _inner_types(info):
        if step:
            places = {step: held[step]} if step in held and isinstance(value, info.cls) else {}
        else:
            places = {"": value} if isinstance(info, msgspec.inspect.Metadata | msgspec.inspect.UnionType) else held
        for where, part in places.items():
            if found := naive_moment(part, inner, path + where):
                return found
    return None
