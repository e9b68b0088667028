import contextlib
import random
import tracemalloc
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pytest
from msgspec import Struct

from processor import avro
from processor.core.errors import TooLargeError, UnreadableError
from processor.wire.avro.resolution import MAX_VALUES
from processor.wire.avro.schemas import schema_of
from processor.wire.payloads import MAX_PAYLOAD_BYTES, Payloads, writer
from tests.wire.events import AVRO, JSON, PREFIX, array, encoded, enum, event_of, logical, read_bytes, record
from tests.wire.test_types import Card, Colour, Link, Voucher


def long(number):
    return encoded("long", number)


def doubling(levels):
    """A few kilobytes of schema, for 2**levels values that take no bytes."""
    schema = record("R0")
    for level in range(1, levels):
        schema = record(f"R{level}", a=schema, b=f"R{level - 1}")
    return schema


@pytest.mark.parametrize(
    ("kind", "written", "body"),
    [
        (str, "string", long(2**62) + b"a"),
        (bytes, "bytes", long(-1) + b"a"),
        (str, "string", b"\2\xff"),
        (str, "string", b"\6\xed\xa0\x80"),
        (list[int], array("int"), long(2**62) + b"\2"),
        (list[int], array("int"), long(-(2**63)) + b"\2"),
        (dict[str, None], {"type": "map", "values": "null"}, long(2**62)),
        (int, "long", b"\xff" * 100),
        (avro.Int32, "int", long(2**31)),
        *((int | None, ["null", "int"], long(index) + b"\2") for index in (-1, -2, 2, 2**40, -(2**40))),
        *((Colour, enum("red"), long(index)) for index in (-1, 1, 2**32)),
        (datetime, logical("long", "timestamp-millis"), long(2**63 - 1)),
        (date, logical("int", "date"), long(-(2**31))),
        (time, logical("int", "time-millis"), long(-1)),
        (time, logical("int", "time-millis"), long(86_400_000)),
        (UUID, logical("string", "uuid"), b"\2x"),
        (Decimal, logical("bytes", "decimal", precision=2), b"\2\x7f"),
        (Decimal, logical("bytes", "decimal", precision=10**9), long(10**6) + b"\x7f" * 10**6),
        (Decimal, logical("bytes", "big-decimal"), encoded("bytes", b"\2\1" + long(-(2**31)))),
        (timedelta, logical("fixed", "duration", name="D", size=12), b"\1" + bytes(11)),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_value_that_avro_cannot_mean_is_unreadable_by_name(kind, written, body):
    with pytest.raises(UnreadableError, match="culprit"):
        read_bytes(event_of({"first": int, "culprit": kind}), record(first="int", culprit=written), b"\2" + body)


@pytest.mark.parametrize(
    ("written", "body"),
    [
        (array("null"), long(2**62)),
        (array("null"), long(9_000_000) + b"\0"),
        (array(record("Empty")), long(9_000_000) + b"\0"),
        (array(array("null")), long(1000) + (long(9000) + b"\0") * 1000 + b"\0"),
        (array(record("Wide", b="boolean", **{f"n{i}": "null" for i in range(999)})), long(10**5) + bytes(10**5 + 1)),
        (doubling(60), b""),
        (record("Link", next=["null", "Link"]), b"\2" * 10**6),
        (record("Tree", below=array("Tree")), b"\2" * 10**6),
        (record("Endless", again="Endless"), b""),
        ("bytes", bytes(MAX_PAYLOAD_BYTES)),
    ],
    ids=range(10),
)
def test_a_payload_past_a_limit_is_refused_under_a_cap_on_memory(written, body):
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError):
            read_bytes(event_of({}), record(x=written), body)
        assert tracemalloc.get_traced_memory()[1] < 64 * 2**20
    finally:
        tracemalloc.stop()


def test_each_payload_has_the_whole_allowance():
    reader = Payloads(lambda _: record(x=array("int"))).reader(event_of({"x": list[int]}))
    for _ in range(2):
        assert len(reader(PREFIX + long(MAX_VALUES) + bytes(MAX_VALUES + 1), {}).x) == MAX_VALUES


def test_ninety_levels_of_a_recursive_record_are_read():
    event = event_of({"x": Link})
    assert read_bytes(event, schema_of(event), b"\2" * 90 + b"\0").x.next.next


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (None, "no value"),
        (b"", "names no schema"),
        (b"\0\0\0", "names no schema"),
        (b'{"x": 1}', 'format="json"'),
        (PREFIX, "The field x is cut short"),
        (PREFIX + b"\2\0\0", "goes on for 2 bytes"),
    ],
)
def test_a_value_that_is_not_one_whole_payload_is_unreadable(value, words):
    with pytest.raises(UnreadableError, match=words):
        Payloads(lambda _: record(x="int")).reader(event_of({"x": int}))(value, {})


@pytest.mark.parametrize(
    "schema",
    [
        "int",
        {},
        None,
        7,
        record(x="Nowhere"),
        {"type": "record", "name": 1, "fields": []},
        record(x=[["int"]]),
        {**record(), "fields": [1]},
    ],
)
def test_a_broken_writer_schema_is_unreadable(schema):
    with pytest.raises(UnreadableError):
        read_bytes(event_of({"x": int}), schema, b"\2")


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (b"", "no value"),
        (b"\0", "not JSON"),
        (b'{"x": "1"} {}', "not JSON"),
        (b'{"x": 1}', r"\$\.x"),
        (b'{"x": "\xff"}', "UTF-8"),
        (b'{"y": ' + b"[" * 10**6, "nests too deeply"),
    ],
    ids=range(6),
)
def test_bad_json_is_unreadable(value, words):
    with pytest.raises(UnreadableError, match=words):
        Payloads(None).reader(event_of({"x": str}, topic=JSON))(value, {})


def test_a_class_that_raises_while_it_is_built_makes_the_record_unreadable():
    class Share(Struct):
        of: int

        def __post_init__(self):
            1 / self.of

    event = event_of({"x": Share})
    with pytest.raises(UnreadableError, match="division by zero"):
        read_bytes(event, schema_of(event), b"\0")


@pytest.mark.parametrize("topic", [AVRO, JSON], ids=["avro", "json"])
def test_mangled_payloads_are_read_or_refused_and_nothing_else(topic):
    fields = {
        "a": str,
        "b": list[Card | Voucher | None],
        "c": dict[str, Decimal],
        "d": datetime,
        "e": Colour,
        "f": Link,
    }
    event = event_of(fields | {"g": UUID, "h": timedelta, "i": time, "j": float}, topic=topic)
    values = "é", [Card("1"), None], {"k": Decimal("1.5")}, datetime.min.replace(tzinfo=UTC), Colour.RED, Link(Link())
    good = writer(event, 1 if topic is AVRO else None)(event(*values, UUID(int=1), timedelta(1), time(1), 1.5))
    source, chance, read = Payloads(lambda _: schema_of(event)), random.Random(6), 0
    reader = source.reader(event)
    for _ in range(20_000):
        value = bytearray(good)
        for _ in range(chance.randint(1, 3)):
            at, odd = (
                chance.randrange(5, len(good)),
                chance.choice([b"", b"\xff" * 9, b"\1", long(2**31), chance.randbytes(1)]),
            )
            value[at : at + chance.randint(0, 1)] = odd
        with contextlib.suppress(UnreadableError):
            source.plain(topic.format, bytes(value), {})
        with contextlib.suppress(UnreadableError):
            read += isinstance(reader(bytes(value), {}), event)
    assert 0 < read < 20_000
