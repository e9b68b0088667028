"""Runs a plan on a payload."""

from collections.abc import Callable
from io import BytesIO
from typing import Any

# What `schemaless_reader` calls once it has parsed its arguments, which it does anew for every payload.
from fastavro._read import _read_data  # type: ignore[attr-defined]

from processor.core.errors import TooLargeError, UnreadableError
from processor.wire.avro.nodes import Node, Schema, SchemaError, parse
from processor.wire.avro.resolution import MAX_VALUES, Plan, Resolution

MAX_DEPTH = 200  # fastavro's own limit.

Decode = Callable[[bytes], Any]

_NAMES: dict[str, dict[str, Any]] = {"writer": {}, "reader": {}}
_OPTIONS: dict[str, Any] = {}


def resolve(writer: Schema, reader: Node | None) -> Resolution:
    try:
        return Resolution(parse(writer), reader)
    except SchemaError as error:
        raise UnreadableError(f"The writer's schema is not valid Avro: {error}.") from None
    except RecursionError:
        raise UnreadableError("The writer's schema nests too deeply.") from None


def decoder(writer: Schema, reader: Node | None) -> Decode:
    try:
        resolution = resolve(writer, reader)
    except UnreadableError as error:
        sentence = str(error)

        def refuse(_: bytes) -> None:
            raise UnreadableError(sentence)

        return refuse
    plan = resolution.plan

    def decode(body: bytes) -> Any:
        stream = BytesIO(body)
        resolution.allowance = MAX_VALUES
        try:
            data = _read_data(stream, plan, _NAMES, None, _OPTIONS)
        except UnreadableError:
            raise
        except RecursionError:
            raise TooLargeError(f"The payload nests more than {MAX_DEPTH} levels deep.") from None
        except Exception as error:
            if "take no bytes" in str(error):
                raise TooLargeError(f"The payload holds more than {MAX_VALUES:,} values.") from None
            resolution.allowance = MAX_VALUES
            raise UnreadableError(f"{_culprit(plan, BytesIO(body))} {_cause(error)}.") from None
        if stream.read(1):
            extra = len(body) - stream.tell() + 1
            raise UnreadableError(
                f"The payload goes on for {extra} bytes after its last field, so it has another schema."
            )
        return data

    return decode


def _culprit(plan: Plan, stream: BytesIO) -> str:
    """fastavro does not say where it failed, so read again field by field."""
    for field in plan.get("fields", ()) if isinstance(plan, dict) else ():
        try:
            _read_data(stream, field["type"], _NAMES, None, _OPTIONS)
        except Exception:
            return f"The field {field['path']}"
    return "The payload"


def _cause(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return "holds text that is not UTF-8"
    if isinstance(error, KeyError):
        return "takes a branch that its union does not have"
    return "is cut short, or claims a length that it does not have"
