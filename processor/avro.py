"""Field types for the Avro types that Python's own do not tell apart: `count: Int32`."""

from datetime import datetime, time
from typing import Annotated
from uuid import UUID

from msgspec import Meta, Struct


def _avro(**traits: object) -> Meta:
    return Meta(extra={f"avro.{name}": value for name, value in traits.items()})


def decimal(precision: int, scale: int = 0, *, size: int | None = None) -> Meta:
    """`Annotated[Decimal, decimal(12, 2)]`: 12 digits, 2 of them after the point. With a `size`, in a `fixed`."""
    return _avro(precision=precision, scale=scale, **({} if size is None else {"kind": "fixed", "size": size}))


def fixed(size: int) -> Meta:
    """`Annotated[bytes, fixed(16)]`: exactly this many bytes."""
    return _avro(kind="fixed", size=size)


def named(name: str, *aliases: str) -> Meta:
    """`Annotated[Money, named("com.acme.Money")]`: the Avro name of a nested record, an enum or a fixed."""
    return _avro(name=name, aliases=aliases)


def formerly(*names: str) -> Meta:
    """`total: Annotated[int, formerly("amount")]`: other names under which producers write this field."""
    return _avro(formerly=names)


def otherwise(symbol: str) -> Meta:
    """`Annotated[Colour, otherwise("unknown")]`: the symbol that stands for those which the enum lacks."""
    return _avro(fallback=symbol)


class Duration(Struct, frozen=True):
    """Avro's `duration` in full. A `timedelta` cannot hold months."""

    months: int = 0
    days: int = 0
    milliseconds: int = 0


BIG_DECIMAL = _avro(logical="big-decimal", precision=0, scale=0)

Int32 = Annotated[int, Meta(ge=-(2**31), lt=2**31), _avro(kind="int")]
Float32 = Annotated[float, _avro(kind="float")]
FixedUUID = Annotated[UUID, _avro(kind="fixed", size=16)]
TimeMillis = Annotated[time, _avro(kind="int", logical="time-millis")]
TimeMicros = Annotated[time, _avro(logical="time-micros")]
TimestampMillis = Annotated[datetime, Meta(tz=True), _avro(logical="timestamp-millis")]
TimestampMicros = Annotated[datetime, Meta(tz=True), _avro(logical="timestamp-micros")]
TimestampNanos = Annotated[datetime, Meta(tz=True), _avro(logical="timestamp-nanos")]
LocalTimestampMillis = Annotated[datetime, Meta(tz=False), _avro(logical="local-timestamp-millis")]
LocalTimestampMicros = Annotated[datetime, Meta(tz=False), _avro(logical="local-timestamp-micros")]
LocalTimestampNanos = Annotated[datetime, Meta(tz=False), _avro(logical="local-timestamp-nanos")]
