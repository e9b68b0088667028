import re

import psycopg

from processor.examples.fulfilment import OrderPlaced, PaymentReceived
from tests.security.secured import PASSWORD


def test_every_role_works_with_only_the_rights_that_provision_lists(world, secured_postgres, secured_registry):
    owner, app = secured_postgres.add_owner(), world.app
    (world.folder / "password").write_text(f"{PASSWORD}\n")
    mounted = {"sasl_password": None, "sasl_password_file": world.folder / "password"}
    shared = {**secured_postgres.reach(owner), **secured_registry.reach(), "SAGA_LOG_LEVEL": "debug"}
    provision, worker, mirror, operator = (
        {**shared, **world.kafka.scram(world.user(role), **mounted)}
        for role in ("provision", "worker", "mirror", "operator")
    )
    world.saga("provision", app, "--partitions", 2, env=provision)
    processes = [world.spawn(env=worker), world.spawn("mirror", env=mirror)]
    world.saga("check", app, "--live", env=provision)
    world.send(OrderPlaced("paid", 1, 600), PaymentReceived("paid", 5), OrderPlaced("unpaid", 1, 1))
    world.send(OrderPlaced("stuck", 1, 600), PaymentReceived("stuck", -1), PaymentReceived("stuck", 7))
    world.expect("shipping", 2)
    world.settle()
    world.saga("skip", app, "--saga", "shipping.fulfilment", "--tenant", "acme", "--id", "stuck", env=operator)
    assert {each.data["order_id"] for each in world.expect("shipping", 3)} == {"paid", "unpaid", "stuck"}
    assert world.until(world.reasons, "the dead letter") == {"skipped": 1}
    assert "skipped" in world.saga("dead-letters", "list", app, env=operator).stdout
    world.saga("status", app, env=operator)
    with psycopg.connect(secured_postgres.url(owner), autocommit=True) as database:
        query = "SELECT count(*) FROM saga.instances WHERE status = 'completed'"
        world.until(lambda: database.execute(query).fetchone() == (3,), "the mirror to have all three")
    for process in processes:
        world.said += [process.ready().get(page)[1] for page in ("/readyz", "/metrics")]
    assert "lacks" not in "".join(world.said + [process.output() for process in processes])
    denied = re.findall(r"Principal = User:user\w+ is Denied.*", world.kafka.brokers[1].output())
    assert [line for line in denied if world.name in line] == []


def test_a_worker_names_each_right_that_it_loses_and_loses_nothing_else(world):
    world.provision()
    user, name = world.user("worker"), world.name
    [worker] = world.start(env=world.kafka.scram(user))
    orders, shipping = world.topic("orders"), world.topic("shipping")
    losses = [
        (("TOPIC", shipping, "LITERAL", "WRITE"), f"Write on the topic {shipping}"),
        (("TOPIC", orders, "LITERAL", "READ"), f"Describe on the topic {orders}, which comes with Read"),
        (
            ("TRANSACTIONAL_ID", f"{name}:", "PREFIXED", "WRITE"),
            f"Write on the transactional ids {name}:*",
        ),
        (("GROUP", name, "LITERAL", "READ"), f"Read on the group {name}"),
    ]
    for number, (right, said) in enumerate(losses, 1):
        world.kafka.revoke(user, right)
        world.send(OrderPlaced(f"order-{number}", 1, 600), PaymentReceived(f"order-{number}", 5))
        world.until(lambda said=said: f"lacks {said}" in worker.get("/readyz")[1], f"the worker to ask for {said}", 30)
        assert worker.get("/healthz")[0] == 200
        world.kafka.grant(user, [right])
        world.expect("shipping", number)
    world.settle()
    assert sorted(each.data["order_id"] for each in world.read("shipping")) == [f"order-{n}" for n in (1, 2, 3, 4)]
    assert not world.reasons()


def test_provisioning_names_the_right_that_it_lacks(world):
    user, inbox = world.user("provision"), world.topic("inbox")
    world.kafka.revoke(user, ("TOPIC", inbox, "LITERAL", "CREATE"))
    done = world.saga("provision", world.app, "--partitions", 2, env=world.kafka.scram(user), check=False)
    assert done.returncode == 1
    assert f"This client lacks Create on the topic {inbox}." in done.stderr
