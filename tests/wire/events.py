"""Throwaway event classes, and payloads for them from an independent writer: Apache's `avro`."""

import io
import json
import types
import warnings

import avro.io
import avro.schema

from processor import Event, Topic
from processor.wire.avro.schemas import problems, schema_of
from processor.wire.payloads import Payloads, writer

AVRO, JSON = Topic("orders"), Topic("orders", format="json")
PREFIX = b"\0\0\0\0\1"


def event_of(fields, defaults=(), **keywords):
    keywords = {"type": "orders.thing.v1", "topic": AVRO, **keywords}
    return types.new_class("Thing", (Event,), keywords, lambda body: body.update(defaults, __annotations__=fields))


def event_with_file(folder, schema, fields, defaults=()):
    (path := folder / f"{len(list(folder.iterdir()))}.avsc").write_text(json.dumps(schema))
    return event_of(fields, defaults, schema=path)


def record(name="orders.ThingV1", /, **fields):
    """A field is its type, or a whole field if it has a default or aliases."""
    whole = {
        key
        for key, kind in fields.items()
        if isinstance(kind, dict) and "name" not in kind and kind.keys() & {"default", "aliases"}
    }
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": key, **(kind if key in whole else {"type": kind})} for key, kind in fields.items()],
    }


def logical(kind, name, /, **more):
    return {"type": kind, "logicalType": name, **more}


def enum(*symbols, name="Kind", **more):
    return {"type": "enum", "name": name, "symbols": list(symbols), **more}


def array(items):
    return {"type": "array", "items": items}


def apache(schema):
    with warnings.catch_warnings(action="ignore"):
        return avro.schema.parse(json.dumps(schema))


def encoded(schema, datum):
    body = io.BytesIO()
    avro.io.DatumWriter(apache(schema)).write(datum, avro.io.BinaryEncoder(body))
    return body.getvalue()


def decoded(schema, body):
    return avro.io.DatumReader(apache(schema)).read(avro.io.BinaryDecoder(io.BytesIO(body)))


def read_bytes(event, schema, body):
    assert problems(event) == []
    return Payloads(lambda _: schema).reader(event)(PREFIX + body, {})


def read(event, schema, **datum):
    return read_bytes(event, schema, encoded(schema, datum))


def written(value):
    return writer(type(value), 1)(value).removeprefix(PREFIX)


def round_trip(value):
    return read_bytes(type(value), schema_of(type(value)), written(value))
