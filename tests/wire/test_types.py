import dataclasses
import enum
import math
import subprocess
import sys
import time as clock
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal, localcontext
from typing import Annotated, Any, Literal
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Meta, Struct

from processor import Event, Topic, avro
from processor.core.errors import StepError
from processor.wire.avro.schemas import problems, schema_of, subject_of
from processor.wire.payloads import writer
from tests.wire.events import (
    AVRO,
    JSON,
    apache,
    array,
    decoded,
    encoded,
    event_of,
    logical,
    read_bytes,
    record,
    round_trip,
    written,
)


class Colour(enum.Enum):
    RED = "red"
    SKY_BLUE = "sky-blue"


class Rank(enum.IntEnum):
    LOW = 1


class Line(Struct):
    sku: str
    count: avro.Int32 = 1


@dataclasses.dataclass
class Address:
    city: str


class Card(Struct, tag="card"):
    number: str


class Voucher(Struct, tag="voucher"):
    number: str


class Link(Struct):
    next: "Link | None" = None


ID = UUID("12345678-1234-5678-1234-567812345678")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
CENTS = Annotated[Decimal, avro.decimal(5, 2)]


def fixed(size):
    return {"type": "fixed", "name": "F", "size": size}


# A field's type, a value, and the bare type and value that Avro's specification makes of it.
BARE = [
    (None, None, "null", None),
    (bool, True, "boolean", True),
    (int, -(2**63), "long", -(2**63)),
    (avro.Int32, 2**31 - 1, "int", 2**31 - 1),
    (float, -math.inf, "double", -math.inf),
    (avro.Float32, 1.5, "float", 1.5),
    (str, "\0é😀", "string", "\0é😀"),
    (Literal["a-b", "c"], "a-b", "string", "a-b"),
    (bytes, b"\xff", "bytes", b"\xff"),
    (bytearray, bytearray(b"\xff"), "bytes", b"\xff"),
    (Annotated[bytes, avro.fixed(2)], b"ab", fixed(2), b"ab"),
    (UUID, ID, "string", str(ID)),
    (avro.FixedUUID, ID, fixed(16), ID.bytes),
    (date, date(1969, 12, 31), "int", -1),
    (time, time(23, 59, 59, 999_999), "long", 86_399_999_999),
    (avro.TimeMillis, time(0, 0, 1, 2000), "int", 1002),
    (datetime, datetime(1970, 1, 1, 1, tzinfo=timezone(timedelta(hours=1))), "long", 0),
    (datetime, datetime.max.replace(tzinfo=UTC), "long", 253_402_300_799_999_999),
    (avro.TimestampMillis, EPOCH - timedelta(milliseconds=1), "long", -1),
    (avro.TimestampNanos, EPOCH + timedelta(microseconds=1), "long", 1000),
    (avro.LocalTimestampMillis, datetime(1970, 1, 2), "long", 86_400_000),
    (avro.LocalTimestampMicros, datetime.min, "long", -62_135_596_800_000_000),
    (avro.LocalTimestampNanos, datetime(1970, 1, 1, 0, 0, 1), "long", 10**9),
    (Decimal, Decimal("-0.000000128"), "bytes", b"\x80"),
    (CENTS, Decimal("-0.50"), "bytes", b"\xce"),
    (CENTS, Decimal("1.280000"), "bytes", b"\0\x80"),
    (CENTS, Decimal("-0E+9"), "bytes", b"\0"),
    (Annotated[Decimal, avro.decimal(4, 2, size=2)], Decimal("-0.01"), fixed(2), b"\xff\xff"),
    (Annotated[Decimal, avro.BIG_DECIMAL], Decimal("1.5"), "bytes", b"\2\x0f\2"),
    (timedelta, timedelta(days=40, milliseconds=3), fixed(12), b"\0\0\0\0\x28\0\0\0\3\0\0\0"),
    (avro.Duration, avro.Duration(1, 2, 3), fixed(12), b"\1\0\0\0\2\0\0\0\3\0\0\0"),
    (Colour, Colour.SKY_BLUE, "int", 1),
    (Rank, Rank.LOW, "int", 0),
    (list[date], [date(1970, 1, 2)], array("int"), [1]),
    (tuple[int, ...], (1, 2), array("long"), [1, 2]),
    (frozenset[int], frozenset([2, 1]), array("long"), [1, 2]),
    (
        dict[str, Line],
        {"a": Line("x")},
        {"type": "map", "values": record("L", s="string", c="int")},
        {"a": {"s": "x", "c": 1}},
    ),
    (Address | None, Address("Oslo"), ["null", record("A", city="string")], {"city": "Oslo"}),
    (int | str | bool | None, True, ["null", "long", "string", "boolean"], True),
    (Card | Voucher, Voucher("1"), [record("C", c="string"), record("V", v="string")], {"v": "1"}),
    (Link, Link(Link()), record("L", next=["null", "L"]), {"next": {"next": None}}),
]


@pytest.fixture(params=["UTC", "Pacific/Chatham"])
def host_zone(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        clock.tzset()
        yield
    clock.tzset()


@pytest.mark.parametrize(("kind", "value", "bare_type", "bare"), BARE)
def test_each_type_has_the_bytes_of_the_specification_both_ways(kind, value, bare_type, bare, host_zone):
    event, body = event_of({"x": kind}), encoded(record(x=bare_type), {"x": bare})
    assert apache(schema_of(event))
    assert written(event(value)) == body
    assert read_bytes(event, schema_of(event), body) == event(value)


def test_the_reference_library_reads_our_logical_types_as_the_same_values():
    values = {"a": Decimal("-19.99"), "b": EPOCH + timedelta(microseconds=1), "c": date.max, "d": time(1), "e": ID}
    event = event_of({key: type(value) for key, value in values.items()})
    assert decoded(schema_of(event), written(event(**values))) == values | {"e": str(ID)}


Money = event_of({"x": Decimal})


@given(st.integers(1 - 10**38, 10**38 - 1))
def test_a_decimal_is_exact_whatever_the_threads_context(unscaled):
    value = Money(Decimal(f"{unscaled}E-9"))
    with localcontext(prec=3):
        assert round_trip(value) == value


def test_nan_and_the_repeated_hour_survive():
    assert math.isnan(round_trip(event_of({"x": float})(math.nan)).x)
    again = datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Oslo"))
    assert round_trip(event_of({"x": datetime})(again)).x == datetime(2026, 10, 25, 1, 30, tzinfo=UTC)
    event = event_of({"x": datetime}, topic=JSON)
    assert writer(event, None)(event(again)) == b'{"x":"2026-10-25T02:30:00+01:00"}'


EVERYWHERE = [
    (int, 1.5),
    (int, True),
    (int, "1"),
    (bool, 1),
    (str, None),
    (str, "\ud800"),
    (str, object()),
    (str, ID),
    (float, 2**53 + 1),
    (avro.Int32, 2**31),
    (Annotated[int, Meta(ge=0)], -1),
    (Literal["a"], "b"),
    (Colour, "red"),
    (UUID, str(ID)),
    (Decimal, 0.1),
    (datetime, datetime(2020, 1, 1)),
    (list[datetime | None], [None, datetime(2020, 1, 1)]),
    (date, EPOCH),
    (avro.LocalTimestampMicros, EPOCH),
    (list[Line], [Line("a", 1.5)]),
    (list[Line], [{"sku": "a"}]),
    (dict[str, int], {1: 1}),
    (dict[str, str], {"\ud800": ""}),
]
IN_AVRO = [
    (int, 2**63),
    (avro.Float32, 1e39),
    (Annotated[bytes, avro.fixed(2)], b"abc"),
    *(
        (Decimal, Decimal(text))
        for text in ("0.0000000001", "1E+29", "NaN", "sNaN", "Inf", "1E-999999999", "1E+999999999")
    ),
    (Decimal, Decimal("1." + "0" * 2000 + "1")),
    (CENTS, Decimal("1.005")),
    (avro.TimestampMillis, EPOCH + timedelta(microseconds=1)),
    (avro.TimestampNanos, datetime(2300, 1, 1, tzinfo=UTC)),
    (datetime, datetime.min.replace(tzinfo=timezone(timedelta(hours=1)))),
    (time, time(tzinfo=UTC)),
    (timedelta, timedelta(-1)),
    (timedelta, timedelta(microseconds=1)),
]
IN_JSON = [(float, math.nan), (float | None, math.inf), (Any, EPOCH)]


@pytest.mark.parametrize(
    ("topic", "kind", "value"),
    [*((AVRO, *case) for case in EVERYWHERE + IN_AVRO), *((JSON, *case) for case in EVERYWHERE + IN_JSON)],
)
def test_a_value_that_would_not_read_back_the_same_is_refused_by_name(topic, kind, value):
    event = event_of({"first": int, "culprit": kind}, topic=topic)
    with pytest.raises(StepError, match=r"Thing.*culprit"):
        writer(event, 1 if topic is AVRO else None)(event(1, value))


@pytest.mark.parametrize("depth", [150, 400, 5000])
def test_what_nests_too_deeply_to_be_read_is_not_written(depth):
    link = None
    for _ in range(depth):
        link = Link(link)
    with pytest.raises(StepError, match="nests too deeply"):
        written(event_of({"x": Link})(link))


def test_an_int_may_stand_for_a_float_and_a_tuple_for_a_list():
    event = event_of({"a": float, "b": Decimal, "c": list[int]})
    assert round_trip(event(1, 2, (3,))) == event(1.0, Decimal(2), [3])


@pytest.mark.parametrize(
    ("declared", "name"),
    [
        ("orders.order-placed.v1", "orders.OrderPlacedV1"),
        ("psp.reply", "psp.Reply"),
        ("com.my-shop.3ds.check_done.v12", "com.my_shop._3ds.CheckDoneV12"),
        ("OrderPlaced", "OrderPlaced"),
    ],
)
def test_the_records_name_comes_from_the_declared_type(declared, name):
    assert schema_of(event_of({}, type=declared))["name"] == name


def test_renaming_a_nested_class_leaves_the_schema_as_it_was():
    class Renamed(Struct):
        sku: str
        count: avro.Int32 = 1

    before, after = (schema_of(event_of({"lines": list[kind], "best": kind})) for kind in (Line, Renamed))
    assert before == after
    assert before["fields"][1]["type"]["name"] == "orders.ThingV1Best"


def test_defaults_aliases_and_stated_names_reach_the_schema():
    fields = {
        "a": Annotated[str | None, avro.formerly("z"), Meta(description="Why.")],
        "b": CENTS,
        "c": list[int],
        "d": Annotated[Colour, avro.named("shop.Colour"), avro.otherwise("red")],
    }
    schema = schema_of(event_of(fields, {"a": "x", "b": Decimal("-0.5"), "c": [], "d": Colour.RED}))
    colour = {"type": "enum", "name": "shop.Colour", "symbols": ["red", "SKY_BLUE"], "default": "red"}
    assert schema["fields"] == [
        {"name": "a", "type": ["string", "null"], "doc": "Why.", "aliases": ["z"], "default": "x"},
        {"name": "b", "type": logical("bytes", "decimal", precision=5, scale=2), "default": "\xce"},
        {"name": "c", "type": array("long"), "default": []},
        {"name": "d", "type": colour, "default": "red"},
    ]


@pytest.mark.parametrize(
    ("topic", "kind", "words"),
    [
        (AVRO, Any, "Thing.x may be anything"),
        (AVRO, dict[int, str], "Thing.x is a Dict with no Avro form"),
        (AVRO, tuple[int, str], "Thing.x is a Tuple with no Avro form"),
        (AVRO, complex, "no Avro form"),
        (AVRO, Line | Link, "tag"),
        (AVRO, "Missing", "Missing"),
        (AVRO, int | datetime, "two members that are Avro's long"),
        (AVRO, Annotated[Decimal, avro.decimal(2, 3)], "precision"),
        (AVRO, Annotated[int, avro.decimal(5, 2)], "annotation"),
        (AVRO, Annotated[str, avro.fixed(2)], "annotation"),
        (AVRO, Annotated[Colour, avro.otherwise("green")], "no symbol 'green'"),
        (JSON, list[complex], "Thing.x is a complex, which has no JSON form"),
    ],
)
def test_a_type_with_no_form_on_the_wire_is_a_problem(topic, kind, words):
    [problem] = problems(event_of({"x": kind}, topic=topic))
    assert words in problem


@pytest.mark.parametrize(
    ("kind", "default"), [(str, None), (int, 1.5), (bool, 0), (datetime, datetime.min), (Line, None)]
)
def test_a_default_of_another_type_is_a_problem(kind, default):
    [problem] = problems(event_of({"x": kind}, {"x": default}))
    assert "Thing.x has the default" in problem


@pytest.mark.parametrize(
    ("strategy", "subject"), [("topic-record", "prod.a-a.BV1"), ("topic", "prod.a-value"), ("record", "a.BV1")]
)
def test_the_subject_follows_the_topics_strategy(strategy, subject):
    class Placed(Event, type="a.b.v1", topic=Topic("a", subjects=strategy)): ...

    assert subject_of(Placed, "prod.a") == subject


def test_checking_a_class_imports_no_codec_or_client():
    code = "import sys, processor.wire.avro.schemas; print({'avro', 'fastavro', 'confluent_kafka'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
