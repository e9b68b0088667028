"""The app whose stored data is kept in stored/. It must stay as it is, so that only the formats are on trial."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Self

from processor import App, Event, Saga, Step, Timeout, Topic, handles, starts

FOLDER = Path(__file__).with_name("stored")
OWN_TOPICS = ["manifest", "changelog", "inbox", "journal", "dead-letters"]
HOMES = 2
DEADLINE = datetime(2200, 1, 1, tzinfo=UTC)

loans, receipts = Topic("archive.loans", format="json"), Topic("archive.receipts", format="json")


class Lent(Event, type="lent", topic=loans):
    loan: str
    amount: Decimal


class Repaid(Event, type="repaid", topic=loans):
    loan: str
    amount: Decimal


class Settled(Event, type="settled", topic=receipts):
    loan: str
    repayments: int


class Due(Timeout, name="due"):
    reminder: int


class Loan(Saga, name="loan", id="loan", hold=timedelta(days=70_000)):
    owed: Decimal
    repayments: int = 0

    @starts()
    @classmethod
    def lend(cls, lent: Lent, step: Step) -> Self:
        step.schedule(Due(1), at=DEADLINE, key="due")
        return cls(lent.amount)

    @handles()
    def repay(self, repaid: Repaid, step: Step[Settled]) -> None:
        if repaid.amount < 0:
            raise ValueError("A repayment cannot be negative.")
        self.owed -= repaid.amount
        self.repayments += 1
        if not self.owed:
            step.emit(Settled(repaid.loan, self.repayments))
            step.complete("settled")

    @handles()
    def call_in(self, due: Due, step: Step) -> None:
        step.complete(f"called in after {due.reminder}")


app = App("archive", sagas=[Loan])
