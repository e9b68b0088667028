"""Seeded damage to well-formed input, which reaches further into a parser than noise does."""

import random

import msgspec

ODD_BYTES = [None, b"", b"\0", b"\xff", b"\xed\xa0\x80", b"-1", b"9" * 30, b"a" * 16_384, b"a" * 70_000, "٣".encode()]
ODD_VALUES = [None, True, 0, 1, 2, -1, 2**63 - 1, -(2**63), 1.5, "", "x", "😀" * 17_000, [], [[]], {}, {"": None}]
SPLINTERS = [b"\xff" * 9 + b"\x01", b"\xdd\xff\xff\xff\xff", b"\x91" * 3000, b"[" * 3000, b"9" * 5000, b"\\ud800", b'"']


class Mangler(random.Random):
    def damage(self, data):
        """The bytes with a few flips, cuts and insertions."""
        data = bytearray(data or b"")
        for _ in range(self.randint(1, 3)):
            at = self.randint(0, len(data))
            insert = self.choice([b"", self.randbytes(1), self.randbytes(1), self.choice(SPLINTERS)])
            data[at : at + self.choice([0, 1, 1, 1, 4, len(data)])] = insert
        return bytes(data)

    def reshape(self, value):
        """Plain data with one part replaced, left out or added."""
        if not value or not isinstance(value, list | dict) or self.random() < 0.1:
            return self.choice(ODD_VALUES)
        value = value.copy()
        place = self.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if self.random() < 0.1:
            del value[place]
        else:
            value[place] = self.reshape(value[place])
        return value

    def encoded(self, data, codec=msgspec.msgpack):
        return self.damage(data) if self.random() < 0.5 else codec.encode(self.reshape(codec.decode(data)))

    def headers(self, headers):
        headers = list(headers)
        at = self.randrange(len(headers))
        name, value = headers[at]
        odd = self.choice([*ODD_BYTES, self.damage(value)])
        headers[at : at + self.randint(0, 1)] = self.choice([[], [(name, odd)], [(name, value), (name, odd)]])
        return headers
