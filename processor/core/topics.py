"""A topic, and the conventions by which its records say whose they are."""

from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from typing import Literal


@dataclass(frozen=True, slots=True)
class Place:
    """Where in a record a value is found. A plain string in its stead is a path into the payload."""

    kind: Literal["header", "key", "fixed", "offset", "record-name"]
    name: str = ""

    def __repr__(self) -> str:
        return f"{self.kind}({self.name!r})" if self.name else self.kind.upper().replace("-", "_")


def header(name: str) -> Place:
    """The value of the record's last header of this name."""
    return Place("header", name)


def fixed(value: str) -> Place:
    """The same value for every record of the topic."""
    return Place("fixed", value)


KEY = Place("key")
OFFSET = Place("offset")
RECORD_NAME = Place("record-name")

TENANT, TYPE, EVENT_ID = header("ce_tenantid"), header("ce_type"), header("ce_id")
SOURCE, CORRELATION = header("ce_source"), header("ce_correlationid")


@dataclass(frozen=True, slots=True)
class Topic:
    """A Kafka topic. The defaults are CloudEvents in binary mode, with Avro in Confluent's framing."""

    name: str
    _: KW_ONLY
    start: Literal["earliest", "now"] | datetime | None = None
    format: Literal["avro", "json", "cloudevents-json"] = "avro"
    subjects: Literal["topic-record", "topic", "record"] = "topic-record"
    tenant: Place | str | None = TENANT
    type: Place | str = TYPE
    event_id: Place | str = EVENT_ID
    source: Place | str = SOURCE
    correlation: Place | str = CORRELATION
    partitioned_by_tenant: bool = False
    lateness: timedelta = timedelta(0)
