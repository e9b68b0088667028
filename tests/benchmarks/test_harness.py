"""Keeps the benchmarks from rotting. No speed is asserted."""

import shutil
from contextlib import ExitStack
from xml.etree import ElementTree

import pytest

from benchmarks import report
from benchmarks.backlog import drain
from benchmarks.bench import Bench, FailedError
from benchmarks.cases.race import CPU, MEMORY, SPEED
from benchmarks.output import compare
from benchmarks.population import order, populate
from benchmarks.results import Outcome, Row, load, merge
from benchmarks.rig import Rig
from benchmarks.traffic import FULFILLED


def test_a_backlog_is_timed_on_orders_that_were_written_to_the_changelog(kafka, registry):
    with ExitStack() as cleanup:
        bench = Bench(cleanup)
        bench.kafka, bench.registry = kafka, registry
        rig, traffic = cleanup.enter_context(Rig(bench, "benchmark", homes=2)), bench.traffic()
        populate(rig.provision(), 100)
        rig.start()
        events, expected = traffic.orders(100)
        cost = drain(rig, [*events, traffic.paid(*order(42), 7)], [*expected, (FULFILLED, *order(42), 1, 7)])
    assert cost.wall > 0


@pytest.mark.parametrize("found", [[], [1, 1], [2]])
def test_a_missing_repeated_or_wrong_ending_fails_a_case(found):
    with pytest.raises(FailedError):
        compare(found, [1])


def test_the_report_shows_the_latest_of_each_case(tmp_path):
    kept, page = tmp_path / "results.json", tmp_path / "performance.md"
    shutil.copy(report.DOCS / page.name, page)
    merge(kept, "race", Outcome([], {"saga": {SPEED: 12_345, CPU: 1, MEMORY: 1}}))
    for share in (1.25, 3.75):
        merge(kept, "idle", Outcome([Row("Idle", share, "%", "under", 2)]))
        report.write(load(kept), tmp_path)
    assert "| Idle | 3.75% | under 2% | miss |" in page.read_text()
    assert "| Idle | 1.25%" not in page.read_text()
    assert "12,345" in "".join(ElementTree.parse(tmp_path / "race.svg").getroot().itertext())
