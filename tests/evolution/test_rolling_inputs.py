"""Guarantee 13, for what a release takes: old and new workers side by side under load, then back, then on again."""

import pytest

from tests.evolution.bank import roll_out_back_and_out
from tests.evolution.releases import Bonus, Tipped


@pytest.mark.parametrize(("release", "extra"), [("event_type", Tipped), ("topic", Bonus)])
def test_a_new_input_waits_out_a_rollback(bank, release, extra):
    load, _ = roll_out_back_and_out(bank, release, extra, old_goes_on=False)
    bank.until(lambda: len(bank.notes("extra")) >= len(load.extras), "every new event")
    assert bank.numbers("extra") == load.extras != []


def test_a_new_saga_misses_no_event_and_no_timeout_in_a_rollback(bank):
    load, provisioned_at = roll_out_back_and_out(bank, "saga", old_goes_on=False)
    wanted = set(load.added[provisioned_at:])
    bank.until(lambda: wanted <= set(bank.numbers("echo")), "every event and timeout of the new saga")
    assert bank.numbers("audit") == bank.numbers("echo") == sorted(set(bank.numbers("audit")))
