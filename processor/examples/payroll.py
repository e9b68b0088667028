"""Fans one pay run out to an instance for each salary, and adds up how they ended."""

from datetime import timedelta
from typing import Self

from processor import App, Event, Saga, Step, Timeout, Topic, handles, starts

runs, salaries, bank = Topic("pay-runs"), Topic("salaries"), Topic("bank")


class RunApproved(Event, type="payroll.run-approved.v1", topic=runs):
    run_id: str
    cents_by_employee: dict[str, int]


class RunFinished(Event, type="payroll.run-finished.v1", topic=runs):
    run_id: str
    paid: int
    unpaid: list[str]


class SalaryDue(Event, type="payroll.salary-due.v1", topic=salaries, key="salary_id"):
    salary_id: str
    run_id: str
    employee: str
    cents: int


class SalarySettled(Event, type="payroll.salary-settled.v1", topic=salaries, key="run_id"):
    run_id: str
    employee: str
    paid: bool


class Transfer(Event, type="bank.transfer.v1", topic=bank, key="salary_id"):
    salary_id: str
    employee: str
    cents: int


class TransferEnded(Event, type="bank.transfer-ended.v1", topic=bank):
    salary_id: str
    paid: bool


class NoAnswer(Timeout, name="no-answer"): ...


class PayRun(Saga, name="payroll.run", id="run_id"):
    # Counts are enough: each salary settles once, and each emission is taken once.
    open: int
    paid: int = 0
    unpaid: list[str] = []

    @starts()
    @classmethod
    def approve(cls, run: RunApproved, step: Step[SalaryDue | RunFinished]) -> Self:
        for employee, cents in run.cents_by_employee.items():
            step.emit(SalaryDue(str(step.new_id()), run.run_id, employee, cents))
        saga = cls(len(run.cents_by_employee))
        saga.finish_if_settled(step)
        return saga

    @handles()
    def count(self, salary: SalarySettled, step: Step[RunFinished]) -> None:
        self.open -= 1
        if salary.paid:
            self.paid += 1
        else:
            self.unpaid.append(salary.employee)
        self.finish_if_settled(step)

    def finish_if_settled(self, step: Step[RunFinished]) -> None:
        if not self.open:
            step.emit(RunFinished(step.business_id, self.paid, sorted(self.unpaid)))
            step.complete()


class Salary(Saga, name="payroll.salary", id="salary_id", spread=True):  # One large tenant uses every worker.
    run_id: str
    employee: str

    @starts()
    @classmethod
    def pay(cls, due: SalaryDue, step: Step[Transfer]) -> Self:
        step.emit(Transfer(due.salary_id, due.employee, due.cents))
        step.schedule(NoAnswer(), after=timedelta(days=2))
        return cls(due.run_id, due.employee)

    @handles()
    def settle(self, end: TransferEnded | NoAnswer, step: Step[SalarySettled]) -> None:
        # An answer after the deadline is dead-lettered, for a person to look at.
        paid = isinstance(end, TransferEnded) and end.paid
        step.emit(SalarySettled(self.run_id, self.employee, paid))
        step.complete("paid" if paid else "unpaid")


app = App("payroll", sagas=[PayRun, Salary])
