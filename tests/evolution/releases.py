"""One app, and a later release of it for each kind of change. Every step says what it did, and which release ran it."""

from datetime import timedelta
from typing import Annotated

from processor import App, Event, Saga, Step, Timeout, Topic, handles
from processor.avro import formerly

entries, bonuses, notes = Topic("entries"), Topic("bonuses"), Topic("notes")


class Added(Event, type="bank.added.v1", topic=entries):
    account: str
    number: int


class Tipped(Event, type="bank.tipped.v1", topic=entries):
    account: str
    number: int


class Bonus(Event, type="bank.bonus.v1", topic=bonuses):
    account: str
    number: int


class Noted(Event, type="bank.noted.v1", topic=notes):
    what: str
    account: str
    number: int
    by: str
    count: int = 0
    extra: int = 0


class Echo(Timeout, name="echo"):
    number: int


class Account(Saga, name="account", id="account"):
    count: int = 0

    @handles(or_start=True)
    def add(self, added: Added, step: Step[Noted]) -> None:
        self.count += 1
        self.note(added, step)

    def note(self, added, step):
        step.emit(Noted("added", added.account, added.number, "old", self.count))


class Later(Account, name="account", id="account"):
    def note(self, added, step):
        step.emit(Noted("added", added.account, added.number, "new", self.count))


class WithField(Account, name="account", id="account"):
    seen_by_new: int = 0

    def note(self, added, step):
        self.seen_by_new += 1
        step.emit(Noted("added", added.account, added.number, "new", self.count, self.seen_by_new))


class WithVersion(
    Saga, name="account", id="account", version=2, upgrades={1: lambda old: {"tenths": old["count"] * 10}}
):
    tenths: int = 0

    @handles(or_start=True)
    def add(self, added: Added, step: Step[Noted]) -> None:
        self.tenths += 10
        step.emit(Noted("added", added.account, added.number, "new", self.tenths // 10))


class WithTimeout(Later, name="account", id="account"):
    def note(self, added, step):
        Later.note(self, added, step)
        step.schedule(Echo(added.number), after=timedelta(seconds=1.5))

    @handles()
    def echo(self, echo: Echo, step: Step[Noted]) -> None:
        step.emit(Noted("echo", step.business_id, echo.number, "new"))


class WithType(Later, name="account", id="account"):
    @handles(or_start=True)
    def tip(self, tip: Tipped, step: Step[Noted]) -> None:
        step.emit(Noted("extra", tip.account, tip.number, "new"))


class WithTopic(Later, name="account", id="account"):
    @handles(or_start=True)
    def reward(self, bonus: Bonus, step: Step[Noted]) -> None:
        step.emit(Noted("extra", bonus.account, bonus.number, "new"))


class Audit(Saga, name="audit", id="account"):
    @handles(or_start=True)
    def audit(self, added: Added, step: Step[Noted]) -> None:
        step.emit(Noted("audit", added.account, added.number, "new"))
        step.schedule(Echo(added.number), after=timedelta(seconds=1.5))

    @handles()
    def echo(self, echo: Echo, step: Step[Noted]) -> None:
        step.emit(Noted("echo", step.business_id, echo.number, "new"))


class Renamed(Saga, name="account", id="account"):
    """Its field has another name, and it has no upgrade."""

    entries: int = 0

    @handles(or_start=True)
    def add(self, added: Added, step: Step[Noted]) -> None:
        self.entries += 1


class AddedOrSerial(Event, type="bank.added.v1", topic=entries):
    account: str
    number: Annotated[int, formerly("serial")]


class WithAlias(Later, name="account", id="account"):
    @handles(or_start=True)
    def add(self, added: AddedOrSerial, step: Step[Noted]) -> None:
        Later.add(self, added, step)


old = App("bank", sagas=[Account])
field = App("bank", sagas=[WithField])
version = App("bank", sagas=[WithVersion])
timeout = App("bank", sagas=[WithTimeout])
event_type = App("bank", sagas=[WithType])
topic = App("bank", sagas=[WithTopic])
saga = App("bank", sagas=[Later, Audit])
broken = App("bank", sagas=[Renamed])
aliased = App("bank", sagas=[WithAlias])
