import enum as enums
import json
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import pytest
from msgspec import Struct

from processor import Event
from processor.core.errors import StepError
from processor.wire.avro.schemas import cannot_write, problems, schema_of
from tests.wire.events import (
    AVRO,
    array,
    decoded,
    enum,
    event_of,
    event_with_file,
    logical,
    record,
    round_trip,
    written,
)

SCHEMA = record("shop.Placed", id="string") | {"doc": "Für dich", "connect.name": "kept"}


class Kind(enums.Enum):
    A = "a"


class Line(Struct):
    sku: str


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_however_an_editor_saved_it(tmp_path, encoding):
    (path := tmp_path / "a.avsc").write_text(
        json.dumps(SCHEMA, indent="\t", ensure_ascii=False), encoding, newline="\r\n"
    )
    assert schema_of(event_of({"id": str}, schema=path)) == SCHEMA


def test_a_relative_file_is_looked_for_beside_the_class():
    class Placed(Event, type="a.b", topic=AVRO, schema="missing.avsc"): ...

    [problem] = problems(Placed)
    assert "tests/wire/missing.avsc cannot be read" in problem


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not valid JSON"),
        (b'{\n"type": "record",\n}', "line 3"),
        (b'{"doc": "\xfc"}', "not in UTF-8"),
        (b'{"type": "int", "type": "long"}', "two values for 'type'"),
        (b'"string"', "must be a record"),
        ({"type": "record", "name": "A"}, "lacks its 'fields'"),
        (record() | {"fields": [{"name": None, "type": "int"}]}, "wrong JSON type"),
        (record(id={"type": "string", "aliases": "key"}), "wrong JSON type"),
        (record(id=logical("bytes", "decimal", scale=2)), "a precision"),
        (record(id="String"), "'String' is not defined"),
        (record("my-shop.A"), "'my-shop'"),
        (record(id={"type": "string", "default": None}), "the default None does not fit"),
        (record(id=["string", "string"]), "a type twice"),
        (record(a=enum("A"), b=enum("B")), "defined twice"),
    ],
)
def test_a_broken_file_is_named_with_the_cause(tmp_path, content, cause):
    (path := tmp_path / "a.avsc").write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    [problem] = problems(event_of({"id": str}, schema=path))
    assert str(path) in problem and cause in problem


@pytest.mark.parametrize(
    ("stated", "fields", "words"),
    [
        ("string", {"y": str}, "Thing.y is not in the schema. Use one of its fields: x."),
        ("string", {"x": int}, "Thing.x cannot hold the schema's string"),
        (["null", "string"], {"x": str}, "Add `| None`"),
        ("long", {"x": datetime}, "cannot hold the schema's long"),
        (logical("bytes", "decimal", precision=4), {"x": float}, "cannot hold the schema's decimal"),
        (enum("A", "B"), {"x": Kind}, "lacks the schema's symbols B"),
        (array(record("Line", sku="int")), {"x": list[Line]}, "Thing.x.sku cannot hold"),
    ],
)
def test_a_class_that_does_not_fit_its_file_is_a_problem(tmp_path, stated, fields, words):
    [problem] = problems(event_with_file(tmp_path, record(x=stated), fields))
    assert words in problem


def test_the_file_decides_how_plain_types_are_written(tmp_path):
    schema = record(
        count="int",
        at=logical("long", "timestamp-millis"),
        total=logical("bytes", "decimal", precision=6, scale=2),
        text="string",
        kind=enum("A"),
        left_out={"type": ["null", "string"], "default": None},
    )
    values = {
        "count": 1,
        "at": datetime(2020, 1, 1, tzinfo=UTC),
        "total": Decimal("1.50"),
        "text": Decimal("2.5"),
        "kind": Kind.A,
    }
    event = event_with_file(tmp_path, schema, {key: type(value) for key, value in values.items()})
    assert decoded(schema, written(event(**values))) == values | {"text": "2.5", "kind": "A", "left_out": None}
    assert round_trip(event(**values)) == event(**values)


@pytest.mark.parametrize(
    ("stated", "kind", "value"),
    [
        ("int", int, 2**31),
        ("boolean", bool | None, None),
        ("long", int | float, 1.5),
        (record("Line", sku="string"), Line | None, None),
        (enum("A"), str, "B"),
        (["long", "string"], Any, 1.5),
        (record("Line", sku="string"), Any, {"sku": "a", "lost": 1}),
        ("string", datetime, datetime(2020, 1, 1)),
    ],
)
def test_a_value_that_fits_the_class_but_not_the_file_is_refused(tmp_path, stated, kind, value):
    with pytest.raises(StepError, match=r"Thing\.x"):
        written(event_with_file(tmp_path, record(x=stated), {"x": kind})(value))


def test_a_class_that_leaves_out_a_required_field_cannot_be_emitted(tmp_path):
    event = event_with_file(tmp_path, record(x="int", y="int"), {"x": int})
    assert problems(event) == []
    assert "leaves out y" in cannot_write(event)[0]
    with pytest.raises(StepError, match=r"Thing\.y"):
        written(event(1))
