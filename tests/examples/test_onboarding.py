from itertools import permutations

import pytest

from processor.examples.onboarding import (
    AccountOpened,
    EmailConfirmed,
    IdentityVerified,
    OnboardingAbandoned,
    TermsAccepted,
    app,
)
from processor.testing import explore

CHECKS = [EmailConfirmed("c"), IdentityVerified("c"), TermsAccepted("c")]


@pytest.mark.parametrize("checks", list(permutations(CHECKS)))
def test_the_last_check_opens_the_account_whichever_it_is(saga_kit, checks):
    kit = saga_kit(app)
    assert kit.send(checks[0], checks[0], checks[1]) == []
    assert kit.send(checks[2]) == [AccountOpened("c")]


def test_a_week_after_the_first_check_it_says_what_is_missing(saga_kit):
    kit = saga_kit(app)
    assert kit.send(TermsAccepted("c")) + kit.advance(days=6) + kit.send(EmailConfirmed("c")) == []
    assert kit.advance(days=1) == [OnboardingAbandoned("c", ["identity"])]


def test_in_any_order_nothing_follows_the_opening_even_if_a_check_is_passed_twice():
    def opening_is_last(kit):
        return AccountOpened("c") not in kit.emitted()[:-1]

    assert explore(app, [*CHECKS, EmailConfirmed("c")], always=opening_is_last).exhaustive
