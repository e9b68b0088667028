"""Both type checkers pass the examples, and report each marked mistake below and nothing else."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from processor import examples

EXAMPLES = sorted(Path(examples.__file__).parent.glob("*.py"))
ROOT = EXAMPLES[0].parents[2]
MISTAKES = """
from datetime import timedelta
from typing import Self

from processor import Saga, Step, handles, starts
from processor.examples.fulfilment import OrderCancelled, OrderFulfilled, OrderPlaced, PaymentOverdue, app
from processor.testing import Kit


class Wrong(Saga, name="wrong", id="order_id"):
    count: int = 0

    @starts()
    @classmethod
    def right(cls, order: OrderPlaced, step: Step[OrderFulfilled]) -> Self:
        step.emit(OrderFulfilled("o", 1, 1))
        step.emit(OrderCancelled("o", 1, 1))  # wrong: not declared
        step.emit(OrderFulfilled("o", 1, "1"))  # wrong: a field's type
        step.schedule(order, after=timedelta(1))  # wrong: no timeout
        return cls()

    @handles()
    def emits_nothing(self, _: PaymentOverdue, step: Step) -> None:
        step.emit(OrderCancelled("o", 1, 1))  # wrong: declares none
        self.cancel(step)  # wrong: declares too few

    def cancel(self, step: Step[OrderCancelled]) -> None: ...

    @handles()  # wrong: no step
    def takes_too_few(self, _: PaymentOverdue) -> None: ...

    @handles()  # wrong: swapped
    def swapped(self, step: Step, _: PaymentOverdue) -> None: ...

    @handles()  # wrong: async
    async def waits(self, _: PaymentOverdue, step: Step) -> None: ...

    @starts()  # wrong: returns no saga
    @classmethod
    def returns_nothing(cls, order: OrderPlaced, step: Step) -> None: ...


count: int = Kit(app).instance(Wrong, "o").state.count + Kit(app).emitted(OrderFulfilled)[0].payments
Kit(app).instance(Wrong, "o").state.cuont  # wrong: no such field
"""


def run(*words):
    return subprocess.run([sys.executable, "-m", *map(str, words)], cwd=ROOT, capture_output=True, text=True).stdout


def mypy(folder, files):
    (config := folder / "mypy.ini").write_text("[mypy]\nfollow_imports = silent\n")
    output = run("mypy", "--strict", "--config-file", config, "--cache-dir", folder / "cache", *files)
    return {(Path(name).name, int(line)) for name, line in re.findall(r"(?m)^(.+?):(\d+): error", output)}


def pyright(folder, files):
    settings = {"typeCheckingMode": "strict", "extraPaths": [str(ROOT)]}
    (config := folder / "pyrightconfig.json").write_text(json.dumps(settings))
    output = run("basedpyright", "--outputjson", "--project", config, "--pythonpath", sys.executable, *files)
    errors = [each for each in json.loads(output)["generalDiagnostics"] if each["severity"] == "error"]
    return {(Path(each["file"]).name, each["range"]["start"]["line"] + 1) for each in errors}


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_the_examples_pass_and_wrong_emissions_and_signatures_do_not(checker, tmp_path):
    (wrong := tmp_path / "wrong.py").write_text(MISTAKES)
    marked = {("wrong.py", number) for number, line in enumerate(MISTAKES.splitlines(), 1) if "# wrong" in line}
    assert checker(tmp_path, [wrong, *EXAMPLES]) == marked
