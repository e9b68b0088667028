"""What the demo sends, tick by tick: orders and payments, with all that makes them awkward."""

import random
from typing import NamedTuple

from processor.core.declarations import Event
from processor.demo.checker import Input
from processor.examples.fulfilment import OrderPlaced, PaymentReceived, PaymentReceivedV2

TENANTS = ("acme", "contoso", "globex", "hooli", "litware", "wingtip")
ORDERS = 6000
TICK_SECONDS = 0.1

_ORDER_TICKS, _PAYMENT_TICKS = 160, 15
_SHORT_DEADLINE, _LONG_DEADLINE = 2, 3600


class Delivery(NamedTuple):
    fact: Input
    event: Event
    early: bool = False  # A payment that comes before its order.
    copy: bool = False


def plan(seed: int) -> list[list[Delivery]]:
    """The outcome must not hang on this machine's speed: an order that runs out gets its payments beforehand."""
    chance = random.Random(seed)
    ticks: list[list[Delivery]] = [[] for _ in range(_ORDER_TICKS + 3 * _PAYMENT_TICKS)]

    def deliver(tick: int, delivery: Delivery) -> None:
        ticks[tick].append(delivery)
        if chance.random() < 0.1:
            ticks[tick + chance.randrange(_PAYMENT_TICKS)].append(delivery._replace(early=False, copy=True))

    for number in range(ORDERS):
        # Every tenant uses the same order ids.
        tenant, order_id = TENANTS[number % len(TENANTS)], f"order-{number // len(TENANTS) + 1}"
        placed, installments = _PAYMENT_TICKS + number * _ORDER_TICKS // ORDERS, chance.randint(1, 3)
        runs_out = chance.random() < 0.12
        order = OrderPlaced(order_id, installments, _SHORT_DEADLINE if runs_out else _LONG_DEADLINE)
        deliver(placed, Delivery(Input(f"{number}", tenant, order_id, installments), order))
        for part in range(chance.randrange(installments) if runs_out else installments):
            cents, early = chance.randint(100, 20_000), runs_out or chance.random() < 0.1
            payment = chance.choice([PaymentReceived(order_id, cents), PaymentReceivedV2(order_id, cents, "EUR")])
            tick = placed + chance.randint(1, _PAYMENT_TICKS) * (-1 if early else 1)
            deliver(tick, Delivery(Input(f"{number}.{part}", tenant, order_id, cents=cents), payment, early))
    return ticks
