import ast
import re
from pathlib import Path

import pytest

from processor.demo import checker, traffic
from processor.demo.checker import Ending, Input, Observed, Row
from tests.cli.shell import Running, saga

A, B = ("acme", "1"), ("globex", "1")
INPUTS = [
    Input("early", *A, cents=30),
    Input("a", *A, installments=2),
    Input("early", *A, cents=30),
    Input("last", *A, cents=70),
    Input("b", *B, installments=2),
    Input("only", *B, cents=5),
]
PAID, UNPAID = (A, Ending("fulfilled", 2, 100)), (B, Ending("cancelled", 1, 5))
ROWS = {A: Row("completed", 2, 100), B: Row("completed", 1, 5)}


def test_the_demo_is_exact_through_a_kill_and_with_keep_stays_up(tmp_path):
    with Running(tmp_path, tmp_path / "demo.log", "demo", "--keep") as demo:
        said = demo.says("It all stays up")
        assert re.search(r"kill -9 \d+.*takes its homes over.*Exact: all 6,000 orders", said, re.DOTALL)
        assert re.search(r"orders ended +6,000 +6,000 +6,000", said)
        assert said.isascii() and "\x1b" not in said
        latest = saga(tmp_path, "tail", "processor.examples.fulfilment", "--no-follow", "--last", "3")
        assert len(latest.splitlines()) == 3
        assert demo.interrupt() == 0


def test_the_checker_passes_the_right_result():
    assert checker.implied_by(INPUTS) == dict([PAID, UNPAID])
    assert checker.differences(checker.implied_by(INPUTS), Observed([UNPAID, PAID], ROWS)) == []


@pytest.mark.parametrize(
    ("observed", "said"),
    [
        (Observed([PAID], ROWS), "globex/1: the input implies cancelled (1 payments, 5 cents), and Kafka has nothing"),
        (Observed([PAID, PAID, UNPAID], ROWS), "Kafka has fulfilled (2 payments, 100 cents) and fulfilled"),
        (Observed([PAID, (A, Ending("cancelled", 2, 100)), UNPAID], ROWS), "100 cents) and cancelled"),
        (Observed([(A, Ending("fulfilled", 2, 60)), UNPAID], ROWS), "Kafka has fulfilled (2 payments, 60 cents)"),
        (Observed([PAID, UNPAID, (("hooli", "1"), PAID[1])], ROWS), "hooli/1: the input implies nothing"),
        (Observed([PAID, UNPAID], {A: ROWS[A]}), "PostgreSQL has nothing"),
        (Observed([PAID, UNPAID], {**ROWS, B: Row("running", 1, 5)}), "PostgreSQL has running"),
        (Observed([PAID, UNPAID], {**ROWS, B: Row("completed", 2, 10)}), "PostgreSQL has completed (2 payments"),
        (Observed([PAID, UNPAID], ROWS, dead_letters=1), "dead-lettered"),
    ],
)
def test_the_checker_names_each_kind_of_difference(observed, said):
    [difference] = checker.differences(checker.implied_by(INPUTS), observed)
    assert said in difference


def test_the_checker_imports_nothing_of_the_engine():
    imports = [node for node in ast.walk(ast.parse(Path(checker.__file__).read_text())) if hasattr(node, "names")]
    assert imports and not any("processor" in ast.unparse(node) for node in imports)


def test_the_traffic_has_copies_early_payments_and_unpaid_orders():
    deliveries = [each for tick in traffic.plan(seed=1) for each in tick]
    outcomes = [ending.outcome for ending in checker.implied_by(each.fact for each in deliveries).values()]
    assert len(outcomes) == traffic.ORDERS
    assert min(outcomes.count("cancelled"), sum(e.copy for e in deliveries), sum(e.early for e in deliveries)) > 500
