"""Other teams' topics, with records made as their producers make them. Kafka would add nothing here."""

import base64
import json
from datetime import timedelta

import pytest
from cloudevents.core.bindings import kafka as binding
from cloudevents.core.v1.event import CloudEvent
from msgspec import Struct

from processor import (
    KEY,
    OFFSET,
    RECORD_NAME,
    App,
    DeclarationError,
    Event,
    Saga,
    Step,
    Timeout,
    Topic,
    fixed,
    handles,
    header,
)
from processor.engine.placement import home_of
from processor.testing import Kit
from processor.testing.arrivals import Arrival
from processor.wire.outgoing import Outlet


class Meta(Struct):
    value: str = ""


class Relay:
    """An app that counts what it takes from one topic, and says so on another."""

    def __init__(self, id="order", out=None, key=None, own=None, saga=None, kind="shop.Ping", **keywords):
        self.topic = Topic("in", **{"format": "json", **keywords})

        class Ping(Event, type=kind, topic=self.topic):
            order: str | int | None = None
            meta: Meta | None = None

        class Pong(Event, type="pong", topic=out or Topic("out", format="json"), key=key):
            order: str
            count: int
            cause: str

        class Count(Saga, name="count", id=id, **(saga or {})):
            count: int = 0

            @handles(or_start=True)
            def ping(self, ping: Ping, step: Step[Pong]) -> None:
                self.count += 1
                step.emit(Pong(step.business_id, self.count, step.event_id), headers=own)
                if ping.order == "last":
                    step.complete("done")

        self.Ping, self.Pong = Ping, Pong
        self.kit = Kit(App("relay", sagas=[Count]), strict=False)

    def send(self, value, key=None, **headers):
        """Gives the emission, if there is one."""
        usual = {"ce_type": "shop.Ping", "ce_id": "e1", "ce_tenantid": "acme"}
        if self.topic.format == "avro" and isinstance(value, dict):
            event = self.Ping(value.get("order"), Meta(**value["meta"]) if "meta" in value else None)
            value = Arrival(event, key="k").record(self.kit.app, "e", 0).value
        value = json.dumps(value).encode() if isinstance(value, dict) else value
        headers = {name: text for name, text in (usual | headers).items() if text is not None}
        return self.kit.emissions[-1] if self.kit.send_raw(self.topic, value, key=key, headers=headers) else None

    @property
    def refusal(self):
        [letter] = self.kit.dead_letters
        return f"{letter.reason}: {letter.error}"


def carrying(place, text):
    """The arguments of a record that has the text at the place."""
    value = {"order": "o1", **({"meta": {"value": text}} if place == "meta.value" else {})}
    return {"value": value, "key": text.encode() if place == KEY else None, "own": text if place == HEADER else None}


HEADER = header("own")
PLACES = pytest.mark.parametrize("place", [HEADER, KEY, "meta.value"], ids=repr)
FORMATS = pytest.mark.parametrize("format", ["json", "avro"])


@FORMATS
@PLACES
def test_the_tenant_comes_from_any_place(format, place):
    relay = Relay(format=format, tenant=place)
    sent = [relay.send(**carrying(place, tenant)) for tenant in ("zürich", "bern")]
    assert [(each.tenant, each.key, each.event.count) for each in sent] == [
        ("zürich", "zürich", 1),
        ("bern", "bern", 1),
    ]
    assert relay.send(**carrying(place, "")) is None and "has no tenant" in relay.refusal


@FORMATS
@PLACES
def test_the_type_comes_from_any_place(format, place):
    relay = Relay(format=format, type=place)
    assert relay.send(**carrying(place, "shop.Other")) is None and not relay.kit.dead_letters
    assert relay.send(**carrying(place, "shop.Ping"), ce_type=None).event.count == 1
    assert relay.send(**carrying(place, "")) is None and "has no type" in relay.refusal


@FORMATS
@PLACES
def test_the_event_id_comes_from_any_place(format, place):
    relay = Relay(format=format, event_id=place)
    for event_id in ("x", "y", "x"):
        relay.send(**carrying(place, event_id), ce_id=None)
    assert [(pong.cause, pong.count) for pong in relay.kit.emitted()] == [("x", 1), ("y", 2)]
    assert relay.send(**carrying(place, "")) is None and "has no event id" in relay.refusal


@FORMATS
@PLACES
def test_the_business_id_comes_from_any_place(format, place):
    relay = Relay(format=format, id=place)
    assert relay.send(**carrying(place, "b 1")).event.order == "b 1"
    assert relay.send(**carrying(place, "")) is None and "has no business id" in relay.refusal


@PLACES
def test_the_source_and_the_correlation_come_from_any_place(place):
    relay = Relay(source=place, correlation=place)
    sent = [relay.send(**carrying(place, text)) for text in ("one", "two", "one")]
    assert [each and each.headers["ce_correlationid"] for each in sent] == ["one", "one", None]


def test_bare_records_need_only_constants_and_their_offsets():
    relay = Relay(tenant=fixed("acme"), type=fixed("shop.Ping"), event_id=OFFSET, id=fixed("all"))
    sent = [relay.send({}, ce_type=None, ce_id=None, ce_tenantid=None) for _ in range(2)]
    assert [(each.tenant, each.event.order, each.event.count) for each in sent] == [
        ("acme", "all", 1),
        ("acme", "all", 2),
    ]


def test_the_type_may_be_the_avro_record_s_name():
    relay, other = Relay(format="avro", type=RECORD_NAME), Relay(format="avro", kind="shop.Other")
    assert relay.send(Arrival(other.Ping("o1")).record(other.kit.app, "e", 0).value) is None
    assert relay.send({"order": "o1"}, ce_type=None).event.count == 1


def test_a_type_that_no_record_could_be_named_is_refused():
    with pytest.raises(DeclarationError, match=r"shop\.PingV1"):
        Relay(format="avro", type=RECORD_NAME, kind="shop.ping.v1")


def test_an_integer_id_and_its_text_are_one_instance():
    relay = Relay()
    relay.send({"order": 7})
    assert relay.send({"order": "7"}, ce_id="e2").event.count == 2


def test_an_app_with_no_tenants_ignores_theirs_keys_by_business_id_and_uses_every_home():
    relay = Relay(tenant=None, out=Topic("out", format="json", tenant=None))
    relay.send({"order": "o1"}, ce_tenantid=None)
    sent = relay.send({"order": "o1"}, ce_id="e2")
    assert (sent.event.count, sent.key) == (2, "o1") and "ce_tenantid" not in sent.headers
    assert {home_of(b"", b"o%d" % number, False, 4) for number in range(50)} == {0, 1, 2, 3}


def test_a_saga_cannot_mix_topics_with_tenants_and_without():
    class With(Event, type="with", topic=Topic("with")):
        order: str

    class Without(Event, type="without", topic=Topic("without", tenant=None)):
        order: str

    class Mixed(Saga, name="mixed", id="order"):
        @handles(or_start=True)
        def take(self, event: With | Without, step: Step) -> None: ...

    with pytest.raises(DeclarationError, match="would never meet"):
        App("mixed", sagas=[Mixed])


def test_an_emission_has_its_own_key_and_headers_and_its_topic_s():
    out = Topic("out", format="json", tenant=header("org"), type=header("kind"), event_id=header("uid"))
    sent = Relay(out=out, key="order", own={"reply-to": "in", "raw": b"a\0b"}).send({"order": "o1"})
    wanted = {"org": "acme", "kind": "pong", "uid": sent.id, "reply-to": "in", "raw": "a\0b"}
    assert sent.key == "o1" and wanted.items() <= sent.headers.items()


@pytest.mark.parametrize("name", ["ce_tenantid", "ce_id", "org", "saga_hops"])
def test_an_emission_cannot_forge_a_header_that_is_set_for_it(name):
    relay = Relay(out=Topic("out", format="json", tenant=header("org")), own={name: "evil"})
    assert relay.send({"order": "o1"}) is None
    assert f"the header {name} is set for you" in relay.kit.instances()[0].failure.message


ORDER = '{"order": "ö1"}'
STRING = '{"schema":{"type":"string","optional":true,"name":"io.debezium.data.Json"},"payload":%s}'


@pytest.mark.parametrize(
    "value",
    [
        ORDER.encode("utf-8-sig"),
        b"\0\0\0\0\7" + ORDER.encode(),
        json.dumps(ORDER).encode(),
        (STRING % json.dumps(ORDER)).encode(),
        ('{"schema":{"type":"struct","fields":[],"optional":false},"payload":%s}' % ORDER).encode(),  # noqa: UP031
        '{"schema":{"type":"own"},"payload":{"order":"no"},"order":"ö1"}'.encode(),
    ],
    ids=["bom", "confluent", "text column", "connect text", "connect struct", "own fields"],
)
def test_json_is_read_as_serializers_and_kafka_connect_write_it(value):
    assert Relay().send(value).event.order == "ö1"


@pytest.mark.parametrize("value", [None, b"", b'"', b'"text"', b"[]", b"\xff", b'{"schema":{"type":', b"[" * 100_000])
@pytest.mark.parametrize("keywords", [{}, {"tenant": "meta.value"}, {"format": "cloudevents-json"}], ids=str)
def test_what_is_not_an_object_is_a_dead_letter_and_stays_whole(value, keywords):
    relay = Relay(**keywords)
    assert relay.send(value) is None
    assert relay.kit.dead_letters[0].record.value == value


def cloud_event(data, **more):
    attributes = {"type": "shop.Ping", "source": "/shop", "id": "e1", "datacontenttype": "application/json"}
    return CloudEvent({**attributes, "tenantid": "globex", **more}, data)


@pytest.mark.parametrize("mode", [binding.to_structured_event, binding.to_binary_event])
@pytest.mark.parametrize("data", [{"order": "o1"}, b'{"order": "o1"}', '{"order": "o1"}'], ids=type)
def test_what_the_cloudevents_library_writes_is_read(mode, data):
    relay, trace = Relay(format="cloudevents-json"), f"00-{'a' * 32}-{'b' * 16}-01"
    message = mode(cloud_event(data, correlationid="c1", traceparent=trace))
    for _ in range(2):
        relay.kit.send_raw(relay.topic, message.value, headers=message.headers)
    [sent] = relay.kit.emissions
    assert (sent.tenant, sent.event, sent.headers["ce_correlationid"]) == ("globex", relay.Pong("o1", 1, "e1"), "c1")
    assert mode is binding.to_binary_event or sent.headers["traceparent"].startswith(trace[:35])


def test_an_attribute_of_a_structured_event_is_a_place():
    relay = Relay(format="cloudevents-json", tenant=header("ce_org"), id=header("ce_subject"))
    message = binding.to_structured_event(cloud_event(None, org=42, subject="o9"))
    relay.kit.send_raw(relay.topic, message.value)
    assert [(sent.tenant, sent.event.order) for sent in relay.kit.emissions] == [("42", "o9")]


@pytest.mark.parametrize("format", ["cloudevents-json", "json"])
def test_the_cloudevents_library_reads_what_is_emitted(format):
    pong = Relay(out=Topic("out", format=format)).Pong
    context = [("ce_source", b"count"), ("ce_subject", "ö 1".encode())]
    value, key, headers, _ = Outlet(pong, "out", None, 10_000).record(
        pong("o1", 1, "e1"), "e2", b"acme", 1500, context, None, b""
    )
    read = binding.from_kafka_event(binding.KafkaMessage(dict(headers), key, value))
    assert (read.get_type(), read.get_id(), read.get_source(), read.get_subject()) == ("pong", "e2", "count", "ö 1")
    assert (read.get_time().timestamp(), read.get_extension("tenantid")) == (1.5, "acme")
    assert read.get_data() == {"order": "o1", "count": 1, "cause": "e1"}
    assert (dict(headers)["content-type"] == b"application/cloudevents+json") == (format == "cloudevents-json")


def test_bad_base64_is_a_dead_letter():
    relay = Relay(format="cloudevents-json")
    relay.send({"type": "shop.Ping", "data_base64": base64.b64encode(b"{}").decode() + "é"}, ce_type=None)
    assert "not a CloudEvent" in relay.refusal


@pytest.mark.parametrize(("retention", "runs"), [(None, 1), (timedelta(days=30), 1), (timedelta(days=7), 2)])
def test_a_copy_counts_again_only_after_the_retention(retention, runs):
    relay = Relay(saga={"retention": retention})
    relay.send({"order": "last"})
    relay.kit.advance(days=8)
    assert len(relay.kit.instances()) == 2 - runs
    relay.send({"order": "last"})
    assert len(relay.kit.emitted()) == runs


@pytest.mark.parametrize(("lateness", "outcome"), [(0, "overdue"), (30, "answered")])
def test_lateness_lets_a_delayed_event_beat_its_timeout(lateness, outcome):
    class Word(Event, type="word", topic=Topic("mirrored", lateness=timedelta(seconds=lateness))):
        order: str
        answer: bool

    class Overdue(Timeout, name="overdue"): ...

    class Ask(Saga, name="ask", id="order"):
        @handles(or_start=True)
        def hear(self, word: Word, step: Step) -> None:
            if word.answer:
                step.complete("answered")
            else:
                step.schedule(Overdue(), at=step.time + timedelta(seconds=60))

        @handles()
        def give_up(self, _: Overdue, step: Step) -> None:
            step.complete("overdue")

    kit = Kit(App("ask", sagas=[Ask]))
    kit.send(Word("o1", False))
    kit.advance(seconds=80)
    kit.send(Word("o1", True), at=kit.started + timedelta(seconds=59))
    assert next(entry.detail for entry in kit.history if entry.result == "completed") == outcome
