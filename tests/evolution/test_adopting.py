"""The two examples of other teams' topics, on Kafka, with no registry."""

import json
import uuid

import pytest


@pytest.fixture
def world(world):
    world.env["SAGA_REGISTRY_URL"] = ""
    return world


def test_a_debezium_outbox_starts_now_and_a_restarted_connector_s_copies_count_once(world):
    def route(aggregate, kind, payload, row=None):
        # By default the payload column is sent as text, inside Kafka Connect's envelope.
        schema = {"type": "string", "optional": True, "name": "io.debezium.data.Json", "version": 1}
        value = json.dumps({"schema": schema, "payload": json.dumps(payload)}, separators=(",", ":"))
        headers = {"id": row or str(uuid.uuid4()), "eventType": kind}
        world.send_raw(f"outbox.event.{aggregate}", value, str(uuid.uuid4()), headers)

    def order(number):
        return {"id": number, "customerId": 9, "lineItems": [{"totalPrice": 0.1}, {"totalPrice": 0.2, "item": "pen"}]}

    world.app = "processor.examples.outbox:app"
    world.create_topics(3)
    route("order", "OrderCreated", order(0))
    world.provision(homes=2)
    for number in (1, 2, 3, 4):
        route("order", "OrderCreated", order(number), f"row-{number}")
        route("order", "OrderLineUpdated", {})
        route("payment", "PaymentSettled", {"orderId": number})
        route("order", "OrderCreated", order(number), f"row-{number}")
    world.start()
    world.expect("checkout.requests", 4)
    world.settle()
    assert sorted([(each.key, each.data) for each in world.read("checkout.requests")]) == [
        (b"%d" % number, {"orderId": number, "customerId": 9, "amount": "0.3"}) for number in (1, 2, 3, 4)
    ]
    assert not world.reasons()


def test_pouryakit_s_headers_are_read_and_written(world):
    product = str(uuid.uuid4())

    def publish(topic, kind, tenant, event_id, **payload):
        context = {"domain-event-id": event_id, "tenant": tenant, "correlation-id": f"after-{event_id}"}
        headers = {"message-type": kind, **{f"pouryakit-{name}": text for name, text in context.items() if text}}
        world.send_raw(topic, json.dumps({"productId": product, **payload}), None, headers)

    world.app = "processor.examples.pouryakit:app"
    world.provision(homes=2)
    for tenant in ("acme", "acme", "globex", None):
        publish("catalog", "catalog.product-created.v1", tenant, "created", name="Pen")
    for event_id in ("first", "second"):
        publish("inventory", "inventory.stock-received.v1", "acme", event_id, quantity=1)
    world.start()
    world.expect("storefront", 1)
    world.settle()
    [listed] = world.read("storefront")
    assert listed.data == {"productId": product, "name": "Pen"}
    assert {name: text for name, text in listed.headers.items() if name.startswith(("pouryakit", "message"))} == {
        "message-type": "storefront.product-listed.v1",
        "pouryakit-domain-event-id": listed.headers["ce_id"],
        "pouryakit-tenant": "acme",
        "pouryakit-correlation-id": "after-created",
        "pouryakit-causation-id": listed.headers["ce_causationid"],
        "pouryakit-actor-id": "storefront.listing",
        "pouryakit-actor-kind": "System",
    }
    assert world.reasons() == {"missing-header": 1}
