import enum as enums
import io
import json
import unittest
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any
from uuid import UUID

import pytest
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType
from msgspec import Struct

from processor import avro
from processor.core.errors import NotYetError, UnreadableError
from processor.wire import payloads
from processor.wire.avro.compatibility import cannot_read, incompatibilities
from processor.wire.avro.decoding import resolve
from processor.wire.avro.nodes import parse
from processor.wire.payloads import Payloads
from tests.wire.events import (
    JSON,
    PREFIX,
    array,
    encoded,
    enum,
    event_of,
    event_with_file,
    logical,
    read,
    read_bytes,
    record,
)


class Kind(enums.Enum):
    A = "A"
    OTHER = "OTHER"


class Line(Struct, forbid_unknown_fields=True):
    sku: str


class Card(Struct, tag="card"):
    number: str


class Voucher(Struct, tag="voucher"):
    number: str


def test_a_writer_may_add_reorder_rename_and_lack_fields():
    event = event_of({"id": str, "total": Annotated[int, avro.formerly("amount")], "note": str}, {"note": "none"})
    schema = record("other.Name", extra=array(["null", "string"]), amount="int", id="string")
    assert read(event, schema, extra=["x", None], amount=5, id="1") == event("1", 5, "none")


def test_a_fields_own_name_wins_over_its_alias():
    event = event_of({"total": Annotated[int, avro.formerly("amount")]})
    assert read(event, record(total="int", amount="int"), total=1, amount=2).total == 1


@pytest.mark.parametrize(
    ("written", "value", "kind", "result"),
    [
        ("int", 1, float, 1.0),
        ("long", 1, float | None, 1.0),
        ("int", 1, float | int, 1),
        ("float", 1.5, float, 1.5),
        ("string", "YWJj", bytes, b"YWJj"),
        ("bytes", "é".encode(), str, "é"),
        (["null", "int"], 1, int, 1),
        ("string", str(UUID(int=1)), UUID, UUID(int=1)),
        ("long", 1, avro.TimestampMillis, datetime(1970, 1, 1, 0, 0, 0, 1000, UTC)),
        (logical("long", "timestamp-nanos"), -1, datetime, datetime(1969, 12, 31, 23, 59, 59, 999_999, UTC)),
        (logical("long", "made-up"), 7, int, 7),
        (logical("bytes", "decimal", precision=40, scale=20), Decimal("1E-20"), Decimal, Decimal("1E-20")),
        (enum("B", "A"), "A", Kind, Kind.A),
        (enum("B", "A"), "B", Annotated[Kind, avro.otherwise("OTHER")], Kind.OTHER),
        (record("x.Item", n="int", sku="string"), {"n": 1, "sku": "a"}, Line | None, Line("a")),
        (record("x.Voucher", number="string"), {"number": "1"}, Card | Voucher, Voucher("1")),
    ],
)
def test_a_written_value_is_promoted_to_the_fields_type(written, value, kind, result):
    found = read(event_of({"x": kind}), record(x=written), x=value).x
    assert (found, type(found)) == (result, type(result))


@pytest.mark.parametrize(
    ("written", "body", "kind"),
    [
        ("long", b"\2", avro.Int32),
        ("double", bytes(8), int),
        ("string", b"\x021", int),
        (["null", "int"], b"\0", int),
        (enum("B", "A"), b"\0", Kind),
        ("long", b"\2", datetime),
        ("bytes", b"\x021", Decimal),
        (logical("bytes", "decimal", precision=4), b"\x021", str),
        (logical("long", "local-timestamp-micros"), b"\2", datetime),
        (array("string"), b"\2\0\0", list[int]),
        (record("Item", other="int"), b"\2", Line),
        (record("Item", sku="string"), b"\0", Annotated[Line, avro.named("Line")]),
        (record("Cash", number="string"), b"\0", Card | Voucher),
    ],
)
def test_what_cannot_be_resolved_names_the_field_before_and_after_release(written, body, kind):
    event, schema = event_of({"culprit": kind}), record(culprit=written)
    with pytest.raises(UnreadableError, match="culprit") as refusal:
        read_bytes(event, schema, body)
    assert cannot_read(event, schema) == [str(refusal.value)]


def test_a_field_that_the_class_leaves_out_may_hold_anything():
    schema = record(when=logical("long", "timestamp-millis"), text="string", x="int")
    body = encoded(record(when="long", text="bytes", x="int"), {"when": 2**62, "text": b"\xff", "x": 1})
    assert read_bytes(event_of({"x": int}), schema, body).x == 1


def test_a_files_defaults_and_aliases_apply(tmp_path):
    reader = record(
        amount={"type": logical("bytes", "decimal", precision=4, scale=2), "default": "\xff"},
        lines={"type": array(record("Line", sku="string", n="int")), "default": [{"sku": "a", "n": 1}]},
        when={"type": [logical("long", "timestamp-millis"), "null"], "default": 86_400_000},
        kind={"type": enum("A", "OTHER", default="OTHER", aliases=["Sort"]), "aliases": ["sort"]},
        unused="string",
    )
    event = event_with_file(
        tmp_path, reader, {"amount": Decimal, "lines": list[Line], "when": datetime | None, "kind": Kind}
    )
    when = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(1)
    assert read(event, record(sort=enum("Z", name="Sort")), sort="Z") == event(
        Decimal("-0.01"), [Line("a")], when, Kind.OTHER
    )


def test_a_bare_number_is_not_taken_in_another_unit_than_the_files(tmp_path):
    event = event_with_file(tmp_path, record(x=logical("long", "timestamp-millis")), {"x": int})
    assert cannot_read(event, record(x=logical("long", "timestamp-millis"))) == []
    assert cannot_read(event, record(x=logical("long", "timestamp-micros")))


def test_a_topic_may_carry_a_union_of_records():
    schema = [record("a.Placed", id="string"), record("a.Paid", id="string", cents="int")]
    value, source = PREFIX + b"\2\x021\4", Payloads(lambda _: schema)
    assert source.plain("avro", value, {}) == ("a.Paid", {"id": "1", "cents": 2})
    assert source.reader(event_of({"cents": int}))(value, {}).cents == 2


def test_plain_data_has_logical_values_where_they_can_be_read():
    uuid = logical("string", "uuid")
    schema = record("a.B", order=record("Order", id=["null", uuid], bad=uuid, kind=enum("A")))
    body = b"\2" + encoded("string", str(UUID(int=1))) + b"\2x\0"
    assert Payloads(lambda _: schema).plain("avro", PREFIX + body, {}) == (
        "a.B",
        {"order": {"id": UUID(int=1), "bad": "x", "kind": "A"}},
    )


@pytest.mark.parametrize(("mark", "ref"), [(b"\0\0\0\1\2", 258), (b"\1" + UUID(int=7).bytes, str(UUID(int=7)))])
def test_the_schema_may_be_named_in_a_header(mark, ref):
    reader = Payloads({ref: record(x="int")}.__getitem__).reader(event_of({"x": int}))
    assert reader(b"\4", {"__value_schema_id": mark}).x == 2


def test_a_lookup_that_failed_is_tried_again_and_one_that_answered_is_not():
    answers = [NotYetError(), UnreadableError(), record(y="int")]

    def lookup(_):
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    reader = Payloads(lookup).reader(event_of({"x": int}))
    for error in (NotYetError, UnreadableError, UnreadableError, UnreadableError):
        with pytest.raises(error):
            reader(PREFIX + b"\2", {})
    assert not answers


def test_the_cache_of_schemas_is_bounded(monkeypatch):
    monkeypatch.setattr(payloads, "MAX_CACHED_SCHEMAS", 2)
    asked = []
    reader = Payloads(lambda ref: asked.append(ref) or record()).reader(event_of({}))
    for number in (1, 2, 2, 3, 1):
        reader(number.to_bytes(5), {})
    assert asked == [1, 2, 3, 1]


@pytest.mark.parametrize("prefix", [b"", b"\xef\xbb\xbf", PREFIX, b" \r\n"])
def test_json_may_be_framed_or_marked_and_its_amounts_are_exact(prefix):
    event, value = event_of({"x": Decimal}, topic=JSON), prefix + b'{"x": 1234567890123456789.01, "y": 1}'
    assert Payloads(None).reader(event)(value, {}).x == Decimal("1234567890123456789.01")
    assert Payloads(None).plain("json", value, {})[1]["y"] == 1


def test_incompatibilities_name_the_field():
    before = record(id="string", lines=array(record("Line", n="long")))
    assert incompatibilities(before, before) == []
    [found] = incompatibilities(record(id="string", lines=array(record("Line", n="int"))), before)
    assert "lines.n" in found


@pytest.mark.parametrize(
    ("now", "before"),
    [
        (logical("long", "timestamp-millis"), logical("long", "timestamp-micros")),
        (logical("bytes", "decimal", precision=9, scale=2), logical("bytes", "decimal", precision=9, scale=3)),
    ],
)
def test_a_change_of_unit_is_incompatible(now, before):
    [found] = incompatibilities(record(x=["null", now]), record(x=before))
    assert "The field x is written as" in found


def test_we_judge_apaches_own_compatibility_cases_as_apache_does(monkeypatch):
    from avro.test import test_compatibility

    cases, judge = [], ReaderWriterCompatibilityChecker.get_compatibility

    def note(self, reader, writer, *within):
        verdict = judge(self, reader, writer, *within)
        if not within:
            compatible = verdict.compatibility is SchemaCompatibilityType.compatible
            cases.append((json.loads(str(reader)), json.loads(str(writer)), compatible))
        return verdict

    with monkeypatch.context() as patch:
        patch.setattr(ReaderWriterCompatibilityChecker, "get_compatibility", note)
        suite = unittest.defaultTestLoader.loadTestsFromModule(test_compatibility)
        assert unittest.TextTestRunner(io.StringIO()).run(suite).wasSuccessful()
    assert len(cases) > 100
    for reader, writer, compatible in cases:
        ours = resolve(record("Top", x=writer), parse(record("Top", x=reader))).problems
        assert (not ours, not incompatibilities(reader, writer)) == (compatible, compatible), (reader, writer)


def test_any_takes_what_the_file_describes(tmp_path):
    schema = record(x=["string", "bytes", record("R", n="float")])
    event = event_with_file(tmp_path, schema, {"x": Any})
    assert read(event, schema, x=b"a").x == b"a"
    assert read(event, record(x=record("R", n="int")), x={"n": 1}).x == {"n": 1.0}
