"""Lists a product once it has stock, between .NET services that use PouryaKit's headers on Wolverine."""

from typing import Self
from uuid import UUID

from processor import App, Event, Saga, Step, Topic, handles, header, starts, unmatched

ACTOR = "storefront.listing"


def kit_topic(name: str) -> Topic:
    """These headers are read from every input, and written on every emission."""
    return Topic(
        name,
        format="json",
        start="now",
        type=header("message-type"),
        event_id=header("pouryakit-domain-event-id"),
        tenant=header("pouryakit-tenant"),
        correlation=header("pouryakit-correlation-id"),
    )


class ProductCreated(Event, type="catalog.product-created.v1", topic=kit_topic("catalog"), rename="camel"):
    product_id: UUID
    name: str


class StockReceived(Event, type="inventory.stock-received.v1", topic=kit_topic("inventory"), rename="camel"):
    product_id: UUID
    quantity: int


class ProductListed(Event, type="storefront.product-listed.v1", topic=kit_topic("storefront"), rename="camel"):
    product_id: UUID
    name: str


class Listing(Saga, name="storefront.listing", id="product_id", actor=ACTOR):
    name: str

    @starts()
    @classmethod
    def create(cls, product: ProductCreated, step: Step) -> Self:
        return cls(product.name)

    @handles()
    def stock(self, received: StockReceived, step: Step[ProductListed]) -> None:
        if received.quantity > 0:
            context = {"actor-id": ACTOR, "actor-kind": "System", "causation-id": step.event_id}
            headers = {f"pouryakit-{name}": value for name, value in context.items()}
            step.emit(ProductListed(received.product_id, self.name), headers=headers)
            step.complete("listed")

    @unmatched()
    @classmethod
    def restock(cls, received: StockReceived, step: Step) -> None:
        """Later deliveries are no concern of this saga, and so no dead letters."""


app = App("storefront", sagas=[Listing])
