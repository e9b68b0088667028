"""`saga check` and the lock file. No service is needed."""

import importlib
import json
import pkgutil
import sys
import uuid

import pytest
from click.testing import CliRunner

from processor import examples
from processor.cli import main

SHOP = """
from typing import Literal, Self
from msgspec import Struct
from processor import *

orders, mail = Topic("orders"), Topic("mail", format="json")

class Line(Struct):
    sku: str
    parts: list["Line"] = []

class Placed(Event, type="placed", topic=orders):
    order: str
    cart: str
    total: int

class Paid(Event, type="paid", topic=orders):
    order: str

class Shipped(Event, type="shipped", topic=orders):
    address: str

class Mailed(Event, type="mailed", topic=mail):
    text: str

class Late(Timeout, name="late"):
    attempt: int

class Order(Saga, name="order", id="order"):
    lines: list[Line]
    stage: Literal["new", "paid"]
    count: int = 0

    @starts()
    @classmethod
    def place(cls, event: Placed, step: Step[Shipped | Mailed]) -> Self: ...

    @handles()
    def pay(self, event: Paid, step: Step) -> None: ...

    @handles()
    def late(self, timeout: Late, step: Step) -> None: ...

app = App("shop", sagas=[Order])
"""


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Runs `saga check` on the shop after these replacements. The lock file is that of the shop as it stands."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def check(changes, *options):
        source, module = SHOP, f"shop_{uuid.uuid4().hex}"
        for old, new in changes.items():
            assert old in source
            source = source.replace(old, new)
        (tmp_path / f"{module}.py").write_text(source)
        importlib.invalidate_caches()
        return CliRunner().invoke(main, ["check", module, *options], catch_exceptions=False)

    assert check({}, "--update").output == "Wrote shop.lock.json. Commit it.\n"
    return check


UPGRADE = 'id="order", version=2, upgrades={1: dict}'


@pytest.mark.parametrize(
    ("changes", "cause", "remedy"),
    [
        ({"count: int": "number: int"}, "the field count is renamed or gone", "version=2"),
        ({"count: int = 0": "count: str = ''"}, "count is written as int and read as str", "version=2"),
        ({"count: int = 0": "count: float = 0"}, "count is written as int and read as float", "version=2"),
        ({"count: int = 0": "count: int"}, "count is required and may be missing", "a default"),
        ({"    count:": "    note: str\n    count:"}, "note is required and may be missing", "a default"),
        ({"sku: str": "sku: int"}, "lines[].sku is written as str and read as int", "version=2"),
        ({'"new", "paid"': '"new"'}, "stage may hold 'paid'", "version=2"),
        ({"attempt: int": "tries: int = 0"}, "attempt is renamed or gone", "--allow order/late"),
        ({'name="late"': 'name="overdue"'}, "timeout late of order is renamed or gone", "--retire order/late"),
        ({'type="paid"': 'type="settled"'}, "order no longer takes paid", "--retire order/paid"),
        ({'name="order"': 'name="purchase"'}, "saga order is renamed or gone", "--retire order`"),
        ({'id="order"': 'id="order", spread=True'}, "order had spread=False", "under a new name"),
        ({"@starts()": '@starts(id="cart")'}, "id of placed at 'order', and now at 'cart'", "--allow order/placed"),
        ({"total: int": "total: str"}, "Earlier placed events would be unreadable", "a new type"),
        ({"total: int": "total: int\n    coupon: str"}, "coupon", "a default"),
        ({"address: str": "street: str = ''"}, "Consumers of shipped could not read it", "a new type"),
        ({"text: str": "text: str | None"}, "text is written as str | None and read as str", "--allow mailed"),
        ({"topic=mail": 'topic=mail, key="text"'}, "out of order", "--allow mailed"),
        ({'"paid", topic=orders': '"paid", topic=Topic("money")'}, "from the topic orders to money", "a new type"),
        ({'Topic("orders")': 'Topic("orders", tenant=KEY)'}, "miss their running instances", "--allow orders"),
        ({'Topic("orders")': 'Topic("orders", event_id=OFFSET)'}, "could count again", "--allow orders"),
        ({'Topic("orders")': 'Topic("orders", format="json")'}, "would be unreadable", "a new topic"),
        ({'App("shop"': 'App("store"'}, "no lock file store.lock.json", "name it back"),
    ],
)
def test_a_change_that_breaks_is_refused_with_its_cause_and_remedy(check, changes, cause, remedy):
    result = check(changes)
    assert result.exit_code == 1
    assert cause in result.output and remedy in result.output


@pytest.mark.parametrize(
    "changes",
    [
        {"count: int = 0": "count: int = 0\n    note: str = ''"},
        {"count: int = 0": "count: int | None = 0"},
        {"sku: str": "sku: str\n    size: int = 1"},
        {'"new", "paid"': '"new", "paid", "sent"'},
        {'Literal["new", "paid"]': "str"},
        {"count: int = 0": "total: str", 'id="order"': UPGRADE},
        {"attempt: int": "attempt: int\n    loud: bool = False"},
        {"total: int": "total: float\n    coupon: str | None = None"},
        {"    cart: str\n": ""},
        {"address: str": "address: str\n    floor: int = 0"},
        {"Shipped | Mailed": "Shipped"},
    ],
)
def test_a_safe_change_passes_and_asks_to_be_recorded(check, changes):
    result = check(changes)
    assert result.exit_code == 0 and "changes that are safe" in result.output


def test_renaming_moving_and_reordering_classes_changes_nothing(check, tmp_path):
    before = (tmp_path / "shop.lock.json").read_bytes()
    names = {name: f"The{name}" for name in ("Line", "Placed", "Paid", "Shipped", "Late", "Order")}
    assert check(names | {"def pay": "def settle"}, "--update").output == "shop.lock.json is up to date.\n"
    assert (tmp_path / "shop.lock.json").read_bytes() == before


def test_an_update_records_a_breaking_change_and_says_what_provisioning_will_refuse(check):
    assert "--retire order/late" in check({'name="late"': 'name="overdue"'}, "--update").output
    assert check({'name="late"': 'name="overdue"'}).output == "The app shop fits shop.lock.json.\n"


def test_a_version_never_goes_down(check):
    check({'id="order"': UPGRADE}, "--update")
    assert "Keep version=2 and its upgrades" in check({}).output


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(json.loads(text), sort_keys=True).encode(),
    ],
)
def test_a_lock_file_is_read_however_it_was_saved(check, tmp_path, save):
    lock = tmp_path / "shop.lock.json"
    lock.write_bytes(save(lock.read_text()))
    assert check({}).output == "The app shop fits shop.lock.json.\n"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: "", "is not valid JSON"),
        (lambda text: text.replace('"app"', '<<<<<<< HEAD\n"app"'), "line 3"),
        (lambda text: "[]", "is not a lock file"),
        (lambda text: text.replace('"spread": false', '"spread": "no"'), "spread"),
        (lambda text: text.replace('"required"', '"needed"'), "missing or malformed"),
        (lambda text: text.replace('"name": "cart"', '"name": null'), "is not an Avro schema"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "Upgrade saga-processor"),
    ],
)
def test_a_spoilt_lock_file_is_named_with_the_cause_and_never_overwritten(check, tmp_path, spoil, cause):
    lock = tmp_path / "shop.lock.json"
    lock.write_text(spoilt := spoil(lock.read_text()))
    for options in ([], ["--update"]):
        result = check({}, *options)
        assert result.exit_code == 1 and "shop.lock.json" in result.output and cause in result.output
    assert lock.read_text() == spoilt


@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(examples.__path__)])
def test_each_example_s_lock_file_is_current(name):
    result = CliRunner().invoke(main, ["check", f"processor.examples.{name}"])
    assert result.output.endswith(".lock.json.\n"), result.output
