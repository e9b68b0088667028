"""The local index of which instances to wake, and when.

It holds chunks of instances that fall due together. An entry is never removed early: waking an instance that has
nothing to do is harmless, and cheaper than a delete for every timeout that was cancelled.
"""

from collections import defaultdict

import msgspec
from xxhash import xxh3_64_digest

from processor.core.instance import READY
from processor.engine.overlay import Changes, View

# Shelves: work that needs nothing, work that needs the horizon, and work that needs a schema or another release.
RUNNABLE, TIMED, PARKED = b"R", b"T", b"W"
CHUNK = 500
SPAN_BITS = 5  # A chunk spans 32 ms, and falls due with its last entry.
NEVER = 2**63 - 1

_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(list[bytes]).decode


class Wakes:
    """New entries for the index."""

    def __init__(self) -> None:
        self.parked: list[bytes] = []
        self._spans: defaultdict[int, list[bytes]] = defaultdict(list)
        self._latest: dict[int, int] = {}

    def add(self, time: int, identity: bytes) -> None:
        self._spans[span := time >> SPAN_BITS].append(identity)
        if time >= self._latest.get(span, time):
            self._latest[span] = time

    def chunks(self, now: int) -> Changes:
        groups = [(PARKED, now, self.parked)]
        for span, identities in self._spans.items():
            last = min(self._latest[span], NEVER - 1)
            groups.append((RUNNABLE, now, identities) if last == READY else (TIMED, last, identities))
        written: Changes = {}
        for shelf, time, identities in groups:
            for start in range(0, len(identities), CHUNK):
                written |= chunk_like(shelf + time.to_bytes(8), identities[start : start + CHUNK])
        return written


def chunk_like(key: bytes, identities: list[bytes]) -> Changes:
    """A chunk on the shelf and at the time with which the key starts."""
    value = _pack(identities)
    return {key[:9] + xxh3_64_digest(value): value}


class Shelf:
    """Reads one shelf in time order. It keeps its place, since a seek across deleted keys is slow."""

    def __init__(self, store: View, prefix: bytes) -> None:
        self._store, self._prefix = store, prefix
        self._taken: set[bytes] = set()  # Their deletion is not in the store yet.
        self._first: bytes | None = None
        self.time = NEVER  # Of the first chunk.
        self._seek(prefix)

    def take(self) -> tuple[bytes, list[bytes]]:
        """The first chunk's key and its instances."""
        key = self._first
        assert key is not None
        [value] = self._store.get_many([key])
        self._taken.add(key)
        self._seek(key)
        return key, _unpack(value) if value else []

    def learn(self, stored: Changes) -> None:
        """To be called with each change of the index, once the store has it."""
        self._taken.difference_update(stored)
        added = [key for key, value in stored.items() if value is not None and key[:1] == self._prefix]
        if added and (self._first is None or min(added) < self._first):
            self._point_at(min(added))

    def _seek(self, start: bytes) -> None:
        self._point_at(next((key for key, _ in self._store.scan(self._prefix, start) if key not in self._taken), None))

    def _point_at(self, key: bytes | None) -> None:
        self._first, self.time = key, NEVER if key is None else int.from_bytes(key[1:9])
