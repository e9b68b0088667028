"""Stands in for the services that read what an app publishes."""

from collections.abc import Callable
from functools import lru_cache

from processor.app import App
from processor.core.declarations import Event
from processor.core.errors import UnreadableError
from processor.core.instance import Record
from processor.core.times import to_datetime
from processor.core.topics import Topic
from processor.testing.provisioning import payloads
from processor.testing.views import DeadLetter, Emission
from processor.wire import dead_letters, envelope
from processor.wire.envelope import Found


def emission_of(app: App, record: Record) -> Emission:
    found, value = _opener(app.topics[record.topic])(record)
    event = _reader(app, found["ce_type"])(value, found)
    headers = {name: text.decode(errors="backslashreplace") for name, text in found.items() if text is not None}
    key, tenant = (record.key or b"").decode(), headers.get("ce_tenantid", "")
    return Emission(event, record.topic, key, tenant, headers["ce_id"], to_datetime(record.time), headers)


def letter_of(app: App, carrier: Record) -> DeadLetter:
    letter = dead_letters.decode(carrier.value, carrier.key, carrier.headers)
    try:
        topic = app.topics[letter.record.topic]
        found, value = _opener(topic)(letter.record)
        event = _reader(app, found.get(envelope.where(topic.type)))(value, found)
    except (UnreadableError, KeyError):
        event = None
    return DeadLetter(letter.reason, letter.error, letter.saga, event, letter.record)


@lru_cache(maxsize=256)
def _opener(topic: Topic) -> Callable[[Record], tuple[Found, bytes | None]]:
    return envelope.opener(topic, topic.name, payloads, [envelope.where(topic.type)])


@lru_cache(maxsize=1024)
def _reader(app: App, kind: bytes | None) -> Callable[[bytes | None, Found], Event]:
    classes: dict[bytes | None, type[Event]] = {event.__declared__.type.encode(): event for event in app.events}
    return payloads.reader(classes[kind])
