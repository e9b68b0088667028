import subprocess
import sys


def run_pytest(folder, source):
    (folder / "test_it.py").write_text(source)
    return subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=folder, capture_output=True, text=True)


def test_a_failing_test_prints_the_history(tmp_path):
    source = """
from processor.examples.fulfilment import OrderPlaced, app

def test_it(saga_kit):
    kit = saga_kit(app)
    kit.send(OrderPlaced("o-1", 1, 60))
    assert kit.advance(hours=1) == []
"""
    output = run_pytest(tmp_path, source).stdout
    assert "shipping.fulfilment 'o-1' of 'acme' is completed: cancelled" in output
    assert "+0:01:00  payment-overdue {} completed: cancelled" in output


def test_an_unrelated_run_imports_nothing_of_ours_and_may_have_its_own_processor(tmp_path):
    (tmp_path / "processor.py").write_text("MINE = True")
    source = """
import sys

def test_it():
    assert "pytest_saga" in sys.modules
    assert not {"processor", "msgspec", "confluent_kafka"} & sys.modules.keys()
    from processor import MINE
"""
    done = run_pytest(tmp_path, source)
    assert done.returncode == 0, done.stdout
