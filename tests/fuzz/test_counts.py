"""Limits that take a step long to reach, tried where no step timeout can come first."""

import pytest

from tests.fuzz import bench
from tests.guarantees.lab import Open

REFUSALS = {
    "emit too many": "100,000 events",
    "ring too often": "10,000 pending timeouts",
    "end with too long an outcome": "16,384 bytes",
}


@pytest.mark.parametrize("deed", REFUSALS)
def test_a_step_fails_and_emits_nothing_if_it_tries_to(deed):
    instance, batch = bench.instance_after([bench.record_of(Open("a", "open", deed))], "lab.case", "a")
    assert REFUSALS[deed] in instance.failure.message
    assert ({topic for topic, *_ in batch.effects.records}, instance.timers) == ({batch.release.topics.journal}, ())
