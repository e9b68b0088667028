"""Which home an instance lives in."""

from confluent_kafka import murmur2


def home_of(tenant: bytes, business_id: bytes, spread: bool, homes: int) -> int:
    """Where Java's partitioner puts the tenant. With no tenant, or for a spread saga, the business id counts too."""
    home: int = murmur2(tenant + business_id if spread or not tenant else tenant, homes)
    return home
