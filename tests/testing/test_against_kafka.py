"""The kit is only worth having if it says what a real deployment would."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from random import Random

import msgspec

from processor import App
from processor.examples import fulfilment
from processor.examples.fulfilment import Fulfilment, OrderPlaced, PaymentReceived, PaymentReceivedV2


def script(number):
    """The events of one order, all stamped before its deadline. An order's payments share a partition."""
    random, order = Random(number), f"order-{number}"
    kind = random.choice([PaymentReceived, lambda *values: PaymentReceivedV2(*values, "EUR")])
    payments = [(f"pay-{n}", kind(order, random.randrange(100))) for n in range(random.randrange(5))]
    events = [("place", OrderPlaced(order, random.randint(1, 3), 30)), *payments]
    events += random.choices(events, k=2)
    random.shuffle(events)
    return events


def test_the_same_scripts_give_the_same_records_in_the_kit_and_on_kafka(world, saga_kit):
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=1)
    kit = saga_kit(App(world.name, sagas=[Fulfilment]), start=start)
    world.provision(homes=2, payments=3)
    for number in range(100):
        for event_id, event in script(number):
            kit.advance(seconds=0.01)
            how = {"tenant": f"tenant-{number % 5}", "id": event_id}
            kit.send(event, source="tests", **how)
            world.publisher.publish(event, at=kit.now, **how)
    world.publisher.flush()
    kit.advance(minutes=1)
    assert {type(each) for each in kit.emitted()} == set(fulfilment.app.emits)

    world.start()
    world.expect("shipping", len(kit.emissions))
    world.expect("dead-letters", len(kit.dead_letters))
    world.settle()
    real = {seen.headers["ce_id"]: (seen.key.decode(), seen.headers, seen.data) for seen in world.read("shipping")}
    assert len(real) == len(world.read("shipping"))
    assert real == {each.id: (each.key, each.headers, msgspec.to_builtins(each.event)) for each in kit.emissions}

    real, virtual = defaultdict(list), defaultdict(list)
    for seen in world.read("dead-letters"):
        real[seen.data["order_id"]].append((seen.headers["saga_reason"], seen.data))
    for letter in kit.dead_letters:
        virtual[letter.event.order_id].append((letter.reason, msgspec.to_builtins(letter.event)))
    assert real == virtual != {}
