"""An app whose endings show the order of its events. With LEDGER_BUG set, it is a faulty release."""

import os
from datetime import timedelta
from typing import Self

from processor import App, Event, Saga, Step, Timeout, Topic, handles, starts

entries, statements = Topic("entries", format="json"), Topic("statements", format="json")


class Opened(Event, type="opened", topic=entries):
    account: str
    note: str = ""


class Booked(Event, type="booked", topic=entries):
    account: str
    amount: int


class Closed(Event, type="closed", topic=entries):
    account: str


class Statement(Event, type="statement", topic=statements):
    account: str
    amounts: list[int]
    why: str


class Idle(Timeout, name="idle"): ...


class Account(Saga, name="account", id="account"):
    note: str
    amounts: list[int] = []

    @starts()
    @classmethod
    def open(cls, opened: Opened, step: Step) -> Self:
        step.schedule(Idle(), after=timedelta(days=1))
        return cls(opened.note)

    @handles()
    def book(self, booked: Booked, step: Step) -> None:
        if booked.amount < 0:
            raise ValueError(f"Negative: {self.note}")
        if booked.amount == 2 and os.environ.get("LEDGER_BUG"):
            raise KeyError(step.business_id)
        self.amounts.append(booked.amount)

    @handles()
    def close(self, cause: Closed | Idle, step: Step[Statement]) -> None:
        why = "idle" if isinstance(cause, Idle) else "closed"
        step.emit(Statement(step.business_id, self.amounts, why))
        step.complete(why)


class Visit(Saga, name="visit", id="account", retention=timedelta(seconds=1), spread=True):
    note: str

    @starts()
    @classmethod
    def open(cls, opened: Opened, step: Step) -> Self:
        step.complete("seen")
        return cls(opened.note)


app = App("ledger", sagas=[Account])
forgetful = App("ledger", sagas=[Visit])
