from processor.examples.fulfilment import OrderPlaced, PaymentReceived, PaymentReceivedV2


def test_a_paid_order_is_fulfilled_and_an_unpaid_one_is_cancelled(world):
    world.provision(homes=2, payments=3)
    [worker] = world.start()
    for tenant in ("acme", "globex", "initech"):
        world.send(OrderPlaced("paid", 2, 60), PaymentReceived("paid", 5), tenant=tenant)
        world.send(OrderPlaced("unpaid", 1, 1), PaymentReceivedV2("paid", 6, "EUR"), tenant=tenant)
    endings = {(each.tenant, each.type, *each.data.values()) for each in world.expect("shipping", 6)}
    assert endings == {
        (tenant, *ending)
        for tenant in ("acme", "globex", "initech")
        for ending in [("shipping.order-fulfilled.v1", "paid", 2, 11), ("shipping.order-cancelled.v1", "unpaid", 0, 0)]
    }
    world.settle()
    assert worker.get("/healthz") == (200, "alive\n")
    worker.stop()


def test_an_event_is_keyed_by_its_tenant_unless_it_is_sent_with_a_key(world):
    world.provision(homes=1)
    world.send(PaymentReceived("1", 5))
    payment = '{"order_id": "1", "amount_cents": 5}'
    world.saga("send", world.app, "PaymentReceived", payment, "--tenant", "acme", "--key", "1")
    assert [each.key for each in world.expect("payments", 2)] == [b"acme", b"1"]
