"""Opens an account once three checks have passed, in any order, and gives up a week after the first."""

from datetime import timedelta

from processor import App, Event, Saga, Step, Timeout, Topic, handles

checks, accounts = Topic("checks"), Topic("accounts")


class EmailConfirmed(Event, type="checks.email-confirmed.v1", topic=checks):
    customer_id: str


class IdentityVerified(Event, type="checks.identity-verified.v1", topic=checks):
    customer_id: str


class TermsAccepted(Event, type="checks.terms-accepted.v1", topic=checks):
    customer_id: str


class AccountOpened(Event, type="accounts.opened.v1", topic=accounts):
    customer_id: str


class OnboardingAbandoned(Event, type="accounts.onboarding-abandoned.v1", topic=accounts):
    customer_id: str
    missing: list[str]


class Deadline(Timeout, name="deadline"): ...


# State holds names of our own choosing, so the classes can be renamed.
CHECKS: dict[type[Event], str] = {EmailConfirmed: "email", IdentityVerified: "identity", TermsAccepted: "terms"}


class Onboarding(Saga, name="accounts.onboarding", id="customer_id"):
    passed: set[str] = set()

    @handles(or_start=True)
    def pass_check(self, check: EmailConfirmed | IdentityVerified | TermsAccepted, step: Step[AccountOpened]) -> None:
        if step.outcome == "opened":  # A check was passed again, which starts a new run.
            step.complete("opened")
            return
        if not self.passed:
            step.schedule(Deadline(), at=step.time + timedelta(days=7))
        self.passed.add(CHECKS[type(check)])
        if len(self.passed) == len(CHECKS):
            step.emit(AccountOpened(check.customer_id))
            step.complete("opened")

    @handles()
    def abandon(self, _: Deadline, step: Step[OnboardingAbandoned]) -> None:
        step.emit(OnboardingAbandoned(step.business_id, sorted({*CHECKS.values()} - self.passed)))
        step.complete("abandoned")


app = App("accounts", sagas=[Onboarding])
