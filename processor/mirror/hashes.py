"""The keys of rows. Stored rows depend on every bit."""

from functools import lru_cache

from xxhash import xxh3_64_digest, xxh3_64_intdigest, xxh3_128_digest


def row_id(app: str, saga: str, tenant: str, business_id: str) -> bytes:
    """It starts with a hash of the business id alone, so the primary key finds an id in every saga and tenant."""
    raw = business_id.encode()
    return xxh3_64_digest(raw)[:5] + xxh3_128_digest(_scope(app, saga, tenant) + raw)[:11]


def id_range(business_id: str) -> tuple[bytes, bytes]:
    start = xxh3_64_digest(business_id.encode())[:5]
    return start + bytes(11), start + b"\xff" * 11


def outcome_lot(app: str, saga: str, outcome: str) -> int:
    return lot(app, saga, "outcome", outcome)


@lru_cache(4096)
def lot(*parts: str) -> int:
    """Stands for the parts in an index."""
    return xxh3_64_intdigest(_scope(*parts)) - (1 << 63)


@lru_cache(4096)
def _scope(*parts: str) -> bytes:
    return "".join([f"{len(part)}:{part}" for part in parts]).encode()
