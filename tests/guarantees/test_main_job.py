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
