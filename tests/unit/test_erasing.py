"""What an erasure tells the mirror to forget."""

from processor.core.operations import Command
from processor.testing import Kit
from tests.unit.puppet import Poke, Start, puppet


def test_erasing_again_reaches_the_history_of_an_event_that_came_after_the_first_erasure():
    kit = Kit(puppet()[1])
    kit.send(Start("c"))
    kit._command(Command("1", "tests", "erase", "puppet", "acme", "c"))
    kit.send(Poke("c", "personal"))
    kit._command(Command("2", "tests", "erase", "puppet", "acme", "c"))
    assert [entry.result for entry in kit.history] == ["started", "erased", "dead-lettered", "erased"]
