"""A wrong declaration fails at import, and the error names every problem with its remedy."""

import sys
import types

import pytest

from processor import DeclarationError

PRELUDE = """
from datetime import *
from typing import *
import msgspec
from processor import *
topic = Topic("t")
class Go(Event, type="go", topic=topic):
    id: str
    ratio: float = 0
class Late(Timeout, name="late"): ...
class Base(Saga):
    @starts()
    @classmethod
    def start(cls, go: Go, step: Step) -> Self: ...
"""
SAGA = 'class S(Base, name="s", id="id"):\n    '
SOUND = SAGA + "...\n"


def step(signature, mark="handles()", body="..."):
    return f"{SAGA}@{mark}\n    {signature}: {body}\n"


def event(keywords, fields="id: str"):
    return f"class E(Event, {keywords}):\n    {fields}\n" + step("def on(self, e: E, step: Step)")


def on_topic(keywords):
    return event(f'type="e", topic=Topic("u", {keywords})')


def saga(keywords):
    return f"class S(Base, {keywords}): ...\n"


@pytest.fixture
def problems(monkeypatch):
    def declare(source, app='App("app", sagas=[S])'):
        monkeypatch.setitem(sys.modules, "declared", module := types.ModuleType("declared"))
        with pytest.raises(DeclarationError) as caught:
            exec(f"{PRELUDE}{source}\n{app}", vars(module))
        assert all(problem in str(caught.value) for problem in caught.value.problems)
        return caught.value.problems

    return declare


MISTAKES = [
    ('class S(Saga, name="s"): ...', "Nothing starts S", "@starts()"),
    (saga('id="id"'), "S needs a name", 'name="domain.what"'),
    (saga('name="a b", id="id"'), "has the name 'a b'", "letters, digits"),
    (saga('name="s"'), "does not say where Go has its business id", "id=KEY"),
    (saga('name="s", id=OFFSET'), "does not say where Go has its business id", "id=KEY"),
    (saga('name="s", id="idd"'), "has no field 'idd'", "id, ratio"),
    (saga('name="s", id="id.inner"'), "has no field 'id.inner'", "Its fields there"),
    (saga('name="s", id="ratio"'), "no string, integer or UUID", "Name a field"),
    (saga('name="s", id="id", hold=5'), "hold=5", "timedelta"),
    (saga('name="s", id="id", retention=timedelta(-1)'), "retention=", "not negative"),
    (saga('name="s", id="id", actor=""'), "actor=''", "line of text"),
    (saga('name="s", id="id", holt=timedelta(1)'), "unknown keyword 'holt'", "Did you mean hold"),
    (saga('name="s", id="id", version=0'), "version=0", "Count from 1"),
    (saga('name="s", id="id", version=3, upgrades={1: dict}'), "version=3", "upgrades={1: to_v2, 2: to_v3}"),
    (saga('name="s", id="id", upgrades=[dict]'), "version=1", "upgrades="),
    (saga('name="s", id="id", upgrades=None'), "version=1", "upgrades="),
    (saga('name="s", id="id", version=2, upgrades=[1]'), "version=2", "upgrades={1: to_v2}"),
    (SAGA + "x: object", "S.x holds object", "Use str, int"),
    (SAGA + "x: Any", "S.x holds Any", "Use str, int"),
    (SAGA + "x: dict", "S.x holds Any", "Use str, int"),
    (SAGA + "x: list[complex]", "S.x holds complex", "Use str, int"),
    (SAGA + "x: 'Missing'", "cannot be stored", "Missing"),
    (SAGA + "x: str | datetime", "cannot be stored", "union"),
    (SAGA + "x: set[Late]", "set of records", "Use a list"),
    (SAGA + "x: dict[tuple[int, int], int]", "S.x", "key"),
    (SAGA + "x: dict[bool, int]", "S.x", "key"),
    ("class P(msgspec.Struct, tag=True): ...\n" + SAGA + "x: P", "tag is its class name", 'tag="p"'),
    ("class P(msgspec.Struct, array_like=True): ...\n" + SAGA + "x: P", "never gain a field", "Drop array_like"),
    (step("async def on(self, e: Late, step: Step)"), "S.on is async", "Drop `async`"),
    (step("def on(self, e: Late, step: Step)", body="yield"), "generator", "step.emit"),
    (step("def on(self, e: Late)"), "three arguments", "(self, event"),
    (step("def on(self, e, step: Step)"), "must annotate `e`", "Event or Timeout"),
    (step("def on(self, e: Late | None, step: Step)"), "must annotate `e`", "union"),
    (step("def on(self, e: Late, step)"), "must annotate `step`", "Step[A | B]"),
    (step("def on(self, e: Late, step: Step[Late])"), "must annotate `step`", "Step[A | B]"),
    (step("def on(self, e: 'Missing', step: Step)"), "cannot be resolved", "import it"),
    (step("@classmethod\n    def on(cls, e: Late, step: Step)"), "changes one instance", "plain method"),
    (step("def start(self, e: Go, step: Step)", "starts()"), "no saga at hand", "@classmethod"),
    (step("@classmethod\n    def on(cls, e: Late, step: Step)", "starts()"), "must annotate `e`", "an Event class"),
    (step("@classmethod\n    def on(cls, e: Go, step: Step)", "starts()"), "both take Go", "Merge"),
    (step("@classmethod\n    def on(cls, e: Go, step: Step)", "unmatched()"), "would never run", "handled"),
    (step("def on(self, e: Go, step: Step)", "handles(id=KEY)"), "another step at 'id'", "Use one"),
    (step("def start(self, e: Go, step: Step)", "handles(or_start=True)") + "    x: int", "none for x", "Add them"),
    (step("def on(self, e: Go, step: Step)", body="step.schedule(Late())"), "Late, which nothing handles", "@handles"),
    (step("def on(self, e: Late, step: Step)", "handles"), "S.on", "@handles()"),
    (step("@classmethod\n    def on(cls, e: Go, step: Step)", "starts"), "S.on", "@starts()"),
    (SAGA + "on: int\n    @handles()\n    def on(self, e: Late, step: Step): ...", "S.on", "Rename"),
    ("class T(Timeout): ...\n" + step("def on(self, e: T, step: Step)"), "T needs a name", 'name="what-ran-out"'),
    ('class T(Timeout, name="late"): ...\n' + step("def on(self, e: T | Late, step: Step)"), "timeout name", "its own"),
    (event("topic=topic"), "E needs a type", 'type="domain'),
    (event('type="e"'), "E needs a topic", "topic=Topic("),
    (event('type="e", topic="t"'), "E needs a topic", "topic=Topic("),
    (event('type="go", topic=topic'), "Go and E both have the event type 'go'", "its own"),
    (event('type="e", topic=topic, key="k"'), "key='k'", "Its fields there: id"),
    (event('type="e", topic=topic, schema="absent.avsc"'), "E's schema", "absent.avsc"),
    (event('type="e", topic=topic', "id: str; x: complex"), "E.x", "complex"),
    (event('type="e", topic=Topic("t", format="json")'), "declared twice, differently", "Share one Topic"),
    (event('type="e", topic=Topic("a/b")'), "has the name 'a/b'", "letters, digits"),
    (on_topic('format="xml"'), "format='xml'", "avro, json"),
    (on_topic('subjects="x"'), "subjects='x'", "topic-record"),
    (on_topic("start=datetime(2020, 1, 1)"), "start=", "time zone"),
    (on_topic("tenant=OFFSET"), "tenant=OFFSET", "header, key, fixed"),
    (on_topic('event_id=fixed("1")'), "event_id=fixed('1')", "header, key, offset"),
    (on_topic('type=fixed("other")'), "every record of its topic is 'other'", "agree"),
    (on_topic('type=RECORD_NAME, format="json"'), "only Avro has", "header"),
    (
        on_topic("tenant=None, partitioned_by_tenant=True").replace("e: E, step: Step", "e: Late, step: Step[E]"),
        "no tenants",
        "Drop partitioned_by_tenant",
    ),
    (on_topic("lateness=3"), "lateness=3", "timedelta"),
]


@pytest.mark.parametrize(("source", "cause", "remedy"), MISTAKES, ids=[cause for _, cause, _ in MISTAKES])
def test_a_mistake_is_named_once_with_its_remedy(problems, source, cause, remedy):
    [problem] = problems(source)
    assert cause in problem
    assert remedy in problem


@pytest.mark.parametrize(
    ("app", "cause"),
    [
        ('App("a b", sagas=[S])', "The app has the name 'a b'"),
        ('App("app", sagas=[])', "has no sagas"),
        ('App("app", sagas=[S, Go])', "is not a saga"),
        ('App("app", sagas=[S, S])', "both have the saga name 's'"),
        ('App("app", sagas=S)', "sagas=[S]"),
    ],
)
def test_a_mistake_in_the_app_itself_is_named(problems, app, cause):
    [problem] = problems(SOUND, app)
    assert cause in problem


def test_all_mistakes_are_named_at_once(problems):
    source = """
class Twin(Event, type="go", topic=topic):
    id: str
class S(Saga, name="s", id="order"):
    socket: object
    @handles()
    async def on(self, e: Go, step: Step[Twin]):
        step.schedule(Late())
"""
    found = "\n".join(problems(source))
    for cause in ("Nothing starts", "no field 'order'", "nothing handles", "event type 'go'", "async", "S.socket"):
        assert cause in found
