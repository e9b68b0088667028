import base64
import json
import logging
import threading
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from confluent_kafka import schema_registry as confluent
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.serde import SchemaId
from confluent_kafka.serialization import MessageField, SerializationContext

from processor import Topic
from processor.core.errors import UnreadableError
from processor.devstack.ports import free_port
from processor.wire.avro.schemas import schema_of, subject_of
from processor.wire.payloads import Payloads, writer
from processor.wire.registry import Registry, RegistryError
from tests.wire.events import array, enum, event_of, logical, record
from tests.wire.gate import gate, self_signed
from tests.wire.test_types import Line


@pytest.fixture
def ours(registry):
    return Registry({"url": registry.url})


@pytest.fixture
def theirs(registry):
    return confluent.SchemaRegistryClient({"url": registry.url})


@pytest.fixture
def name():
    return f"t{uuid.uuid4().hex}"


def test_a_registered_schema_is_found_fetched_and_listed(ours, name):
    first, second = record(name, a="int"), record(name, a="long")
    subject = f"{name} /ü?#"
    assert (ours.find(subject, first), ours.versions(subject)) == (None, [])
    number = ours.register(subject, first)
    assert (ours.find(subject, first), ours.register(subject, first), ours.find(subject, second)) == (
        number,
        number,
        None,
    )
    assert ours.register(subject, second) != number
    assert (ours.fetch(number), ours.versions(subject), ours.latest(subject)) == (first, [first, second], second)
    assert subject in ours.subjects()
    assert (ours.holds(number, first), ours.holds(number, second), ours.holds(10**9, first)) == (True, False, False)


def test_schemas_that_differ_only_in_scale_have_different_ids(ours, theirs, name):
    cents, mills = (record(f"a.{name}", x=logical("bytes", "decimal", precision=9, scale=scale)) for scale in (2, 3))
    number = ours.register(name, cents)
    assert ours.holds(number, cents | {"doc": "Reworded."}) and not ours.holds(number, mills)
    assert ours.find(name, mills) is None
    theirs.set_compatibility(name, "NONE")
    assert ours.holds(ours.register(name, mills), mills)


def test_an_id_that_stands_for_another_schema_is_not_used(registry, ours, name):
    answer = 200, json.dumps({"id": ours.register(name, record(name, a="int"))}).encode()
    with (
        gate(registry, lambda request: request.command == "POST" and answer) as url,
        pytest.raises(RegistryError, match="another schema"),
    ):
        Registry({"url": url}).register(name, record(name, a="string"))


def test_the_registrys_own_rule_judges_a_new_version(ours, theirs, name):
    assert ours.accepts(name, record(name, a="long")) == []
    ours.register(name, record(name, a="long"))
    theirs.set_compatibility(name, "BACKWARD")
    assert ours.accepts(name, record(name, a="double")) == []
    assert name in ours.accepts(name, record(name, a="string"))[0]
    with pytest.raises(RegistryError, match="Make the change compatible"):
        ours.register(name, record(name, a="string"))


@pytest.mark.parametrize("number", [0, 10**9, 2**31 - 1, 2**32 - 1])
def test_an_id_that_the_registry_lacks_is_unreadable(ours, number):
    with pytest.raises(UnreadableError, match=f"no schema {number}"):
        ours.fetch(number)


def test_a_guid_is_unreadable_where_the_registry_knows_no_guids(registry):
    """The gate gives Apicurio's answer to a path that it lacks, since Apicurio now and then hangs on one."""
    with (
        gate(registry, lambda request: "/guids/" in request.path and (404, b"")) as url,
        pytest.raises(UnreadableError),
    ):
        Registry({"url": url}).fetch(str(uuid.UUID(int=1)))


def test_a_schema_that_is_not_avro_is_unreadable(ours, theirs, name):
    number = theirs.register_schema(
        name,
        confluent.Schema(
            json.dumps({"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "title": name}), "JSON"
        ),
    )
    with pytest.raises(UnreadableError, match="is JSON, not Avro"):
        ours.fetch(number)


def test_references_are_followed_to_any_depth(ours, theirs, name):
    def register(schema, *used):
        references = [confluent.SchemaReference(f"{name}.{each}", f"{name}.{each}", 1) for each in used]
        return theirs.register_schema(schema["name"], confluent.Schema(json.dumps(schema), "AVRO", references))

    register(enum("EUR", "NOK", name=f"{name}.Currency"))
    register(record(f"{name}.Money", currency=f"{name}.Currency"), "Currency")
    register(record(f"{name}.Line", price=f"{name}.Money"), "Money")
    number = register(record(f"{name}.Order", lines=array(f"{name}.Line"), total=f"{name}.Money"), "Line", "Money")
    assert Payloads(ours.fetch).plain("avro", number.to_bytes(5) + b"\2\2\0\0", {}) == (
        f"{name}.Order",
        {"lines": [{"price": {"currency": "NOK"}}], "total": {"currency": "EUR"}},
    )


@pytest.mark.parametrize(
    ("strategy", "their_strategy"),
    [
        ("topic-record", confluent.topic_record_subject_name_strategy),
        ("topic", confluent.topic_subject_name_strategy),
        ("record", confluent.record_subject_name_strategy),
    ],
)
def test_confluents_serializers_and_we_read_each_other(ours, theirs, name, strategy, their_strategy):
    values = {
        "id": uuid.UUID(int=5),
        "total": Decimal("-0.50"),
        "at": datetime(1960, 1, 1, 0, 0, 0, 1, UTC),
        "day": date.min,
    }
    fields = {key: type(value) for key, value in values.items()} | {"lines": list[Line], "note": str | None}
    event = event_of(fields, type=f"{name}.placed.v1", topic=Topic(name, subjects=strategy))
    value, plain = (
        event(**values, lines=[Line("a")], note=None),
        values | {"lines": [{"sku": "a", "count": 1}], "note": None},
    )
    sent = writer(event, ours.register(subject_of(event, name), schema_of(event)))(value)

    context, config = SerializationContext(name, MessageField.VALUE), {"subject.name.strategy": their_strategy}
    assert AvroDeserializer(theirs, conf=config)(sent, context) == plain
    serialize = AvroSerializer(theirs, json.dumps(schema_of(event)), conf=config | {"auto.register.schemas": False})
    assert serialize(plain, context) == sent
    assert Payloads(ours.fetch).reader(event)(sent, {}) == value


def test_a_guid_in_a_header_is_read_as_confluent_writes_it(registry, name):
    """This registry has no GUIDs, so the gate answers as one that has."""
    guid, schema, context = uuid.UUID(int=9), record(x="int"), SerializationContext(name, MessageField.VALUE, [])
    value = confluent.header_schema_id_serializer(b"\4", context, SchemaId("AVRO", guid=str(guid)))
    answer = 200, json.dumps({"schema": json.dumps(schema), "guid": str(guid)}).encode()
    with gate(registry, lambda request: request.path.endswith(f"/schemas/guids/{guid}") and answer) as url:
        assert Payloads(Registry({"url": url}).fetch).reader(event_of({"x": int}))(value, dict(context.headers)).x == 2


def test_a_schema_that_is_there_needs_no_right_to_register(registry, ours, name):
    number = ours.register(name, record(name))
    with gate(
        registry, lambda request: request.command == "POST" and "/versions" in request.path and (403, b"")
    ) as url:
        assert Registry({"url": url}).register(name, record(name)) == number
        with pytest.raises(RegistryError, match=f"the right to register a schema under the subject {name}"):
            Registry({"url": url}).register(name, record(name, a="int"))


def basic(url, secret):
    return {"url": url, "basic.auth.user.info": f"ann:{secret}"}


def in_url(url, secret):
    return {"url": url.replace("//", f"//ann:{secret}@")}


def bearer(url, secret):
    source = {"bearer.auth.credentials.source": "STATIC_TOKEN", "bearer.auth.logical.cluster": "main"}
    return {"url": url, "bearer.auth.token": secret, **source}


@pytest.mark.parametrize("login", [basic, in_url, bearer])
def test_credentials_are_sent_and_never_shown(registry, ours, name, login, caplog):
    caplog.set_level(logging.DEBUG)
    number = ours.register(name, record(name))
    right = {"Bearer s3cret@/,right", f"Basic {base64.b64encode(b'ann:s3cret@/,right').decode()}"}

    def answer(request):
        refusal = {"error_code": 40101, "message": f"No: s3cret-wrong, {request.headers['Authorization']}"}
        return request.headers["Authorization"] not in right and (401, json.dumps(refusal).encode())

    with gate(registry, answer) as url:
        assert Registry(login(url, "s3cret@/,right")).fetch(number) == record(name)
        with pytest.raises(RegistryError, match=r"HTTP 401.*credentials") as refusal:
            Registry(login(url, "s3cret-wrong")).fetch(number)
    shown = str(refusal.value) + caplog.text
    assert "s3cret" not in shown and base64.b64encode(b"ann:s3cret-wrong").decode() not in shown


@pytest.mark.parametrize("url", ["ann:s3cret@127.0.0.1", "ftp://ann:s3cret@127.0.0.1"])
def test_a_wrong_url_is_refused_without_its_secret(url):
    with pytest.raises(RegistryError, match="settings are wrong") as refusal:
        Registry({"url": url})
    assert "s3cret" not in str(refusal.value)


def test_tls_checks_both_ends(registry, ours, name, tmp_path):
    number, pem = ours.register(name, record(name)), self_signed(tmp_path / "both.pem")
    trust, identity = {"ssl.ca.location": pem}, {"ssl.certificate.location": pem}
    with gate(registry, certificate=pem) as url:
        assert Registry({"url": url, **trust, **identity}).fetch(number) == record(name)
        for half in (trust, identity):
            with pytest.raises(RegistryError, match="TLS"):
                Registry({"url": url, **half}).fetch(number)


@pytest.mark.parametrize(
    "answer",
    [
        (404, b"<h1>Not Found</h1>"),
        (404, b'{"error_code": 404, "message": "HTTP 404 Not Found"}'),
        (403, b'{"error_code": 40403}'),
        (500, b'{"error_code": 50001, "message": "store"}'),
        (429, b""),
        (302, b""),
        (200, b"<html>Sign in</html>"),
        (200, b"{}"),
        (200, b""),
    ],
)
def test_any_other_answer_is_an_outage_and_not_a_bad_record(registry, answer):
    with gate(registry, lambda _: answer) as url:
        client = Registry({"url": url})
        for call in (
            lambda: client.fetch(1),
            lambda: client.fetch(str(uuid.UUID(int=1))),
            lambda: client.holds(1, "int"),
            lambda: client.find("a", "int"),
            lambda: client.accepts("a", "int"),
            lambda: client.versions("a"),
            client.subjects,
        ):
            with pytest.raises(RegistryError, match=f"schema registry at {url}"):
                call()


def test_a_registry_that_is_down_slow_or_at_another_path_is_an_outage(registry):
    released = threading.Event()
    with gate(registry, lambda _: released.wait(10) and None) as slow:
        for url in (
            slow,
            f"http://127.0.0.1:{free_port()}",
            f"http://127.0.0.1:{registry.port}",
            f"{registry.url}/more",
        ):
            with pytest.raises(RegistryError):
                Registry({"url": url, "timeout": 0.3}).fetch(10**9)
        released.set()


def test_holds_asks_the_registry_every_time(registry, ours, name):
    number, swapped = ours.register(name, record(name)), []
    with gate(registry, lambda _: swapped and (404, b'{"error_code": 40403}')) as url:
        client = Registry({"url": url})
        assert client.holds(number, client.fetch(number))
        swapped.append(True)
        assert not client.holds(number, record(name))
