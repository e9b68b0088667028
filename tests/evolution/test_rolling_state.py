"""Guarantee 13, for what a release stores: old and new workers side by side under load, then back, then on again."""

from collections import Counter

from tests.evolution.bank import roll_out_back_and_out


def releases_by_account(bank):
    found = {}
    for note in sorted(bank.notes(), key=lambda note: note["number"]):
        found[note["account"]] = found.get(note["account"], "") + note["by"][0]
    return found.values()


def test_a_rollback_keeps_a_new_state_field(bank):
    roll_out_back_and_out(bank, "field")
    assert any("no" in each and each.endswith("n") for each in releases_by_account(bank))
    seen = Counter()
    for note in sorted(bank.notes(by="new"), key=lambda note: note["number"]):
        seen[note["account"]] += 1
        assert note["extra"] == seen[note["account"]]


def test_state_of_a_new_version_waits_out_a_rollback(bank):
    roll_out_back_and_out(bank, "version")
    assert any("on" in each for each in releases_by_account(bank))
    assert not any("no" in each for each in releases_by_account(bank))


def test_a_new_timeout_waits_out_a_rollback(bank):
    roll_out_back_and_out(bank, "timeout")
    bank.until(lambda: len(bank.notes("echo")) >= len(bank.notes(by="new")), "every timeout")
    assert bank.numbers("echo") == bank.numbers(by="new")
