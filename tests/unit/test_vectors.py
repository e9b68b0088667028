"""Stored data and users' consumers depend on these bits. A change here breaks every deployed app."""

from xxhash import xxh3_128_hexdigest

from processor.core import ids
from processor.core.instance import Instance, Phase, Timer
from processor.engine.placement import home_of
from processor.examples.fulfilment import Fulfilment, OrderPlaced, PaymentReceived, app
from processor.stored import changelog, keys

NAME = keys.name_of("s", "é", "42")
CLAIM = ids.claim_of(b"shop", b"placed", b"id-1")


def test_keys_are_a_kind_and_parts_that_know_their_length():
    assert NAME.identity == b"i\0\1s\0\2\xc3\xa9\0\x0242"
    assert keys.claim(NAME, b"C" * 16) == b"c\0\1s\0\2\xc3\xa9\0\x0242" + b"C" * 16
    assert keys.queued(NAME, 1, 258) == b"q\0\1s\0\2\xc3\xa9\0\x0242" + b"\0\0\0\1" + b"\0\0\0\0\0\0\1\2"
    assert keys.parse(NAME.identity) == NAME


def test_a_claim_is_pinned():
    assert CLAIM.hex() == xxh3_128_hexdigest(b"4:6:shopplacedid-1") == "ea2bcd36037095783cad0074eb1cbd6f"
    assert ids.claim_of_replay(CLAIM, b"0/7").hex() == "f9ddea8a39744904d4c65048bd2f1960"


def test_no_two_ways_to_cut_one_text_share_a_claim_or_a_key():
    cuts = [("abcd"[:i], "abcd"[i:j], "abcd"[j:]) for i in range(5) for j in range(i, 5)]
    assert len({ids.claim_of(*map(str.encode, cut)) for cut in cuts}) == len(cuts)
    assert len({keys.name_of(*cut).identity for cut in cuts}) == len(cuts)


def test_derived_ids_are_pinned():
    assert [ids.derive(b"app", NAME.identity, CLAIM, each, 1) for each in (ids.EMISSION, ids.TIMEOUT, ids.NEW_ID)] == [
        "e5c3989f-ce74-8396-a9ec-50a9797d8a53",
        "596c02bf-a2b0-837b-a056-4368bd79d405",
        "9d876924-bb3e-8f3b-ac52-bc4942dbe2b0",
    ]


def test_the_ids_that_a_saga_emits_are_pinned(saga_kit):
    kit = saga_kit(app)
    kit.send(OrderPlaced("paid", 1, 60), OrderPlaced("unpaid", 1, 60), PaymentReceived("paid", 5), id="id-1")
    kit.advance(minutes=1)
    assert kit.instance(Fulfilment, "unpaid").outcome == "cancelled"
    assert [(each.id, each.headers["ce_causationid"]) for each in kit.emissions] == [
        ("254f9759-0237-87db-ac45-60c759d0a6e4", "id-1"),
        ("0a5ad9b5-dda3-8258-a2ba-8b1b28188506", "4746c1a3-2171-89a3-acb0-be8adc089a2d"),
    ]


def test_homes_are_where_javas_partitioner_puts_the_tenant():
    # Java's murmur2 of these two keys is -973932308 and -790332482.
    assert home_of(b"21", b"any", False, 1000) == (-973932308 & 0x7FFFFFFF) % 1000
    assert home_of(b"foo", b"bar", True, 1000) == (-790332482 & 0x7FFFFFFF) % 1000


def test_an_instance_of_the_first_format_still_opens():
    timer = Timer(9, "t", "late", b"{}", "k", 2, 0, ())
    instance = Instance(9, Phase.RUNNING, 1, 2, 3, 4, b"{}", 1, 5, None, b"c", CLAIM, None, (timer,))
    assert changelog.decode_instance(bytes.fromhex(STORED)) == instance


STORED = (
    "dc001301090101020304c4027b7d0105c0c40163c410ea2bcd36037095783cad0074eb1cbd6fc091"
    "9909a174a46c617465c4027b7da16b020090c0900000c0"
)
