import json
from pathlib import Path

from click.testing import CliRunner

from processor.cli import main
from tests.wire.events import apache

OURS = Path(__file__).parents[2] / "schemas"


def export(*arguments):
    return CliRunner().invoke(main, ["schemas", "export", "processor.examples.fulfilment:app", *map(str, arguments)])


def test_the_committed_schemas_are_those_of_the_example(tmp_path):
    assert export("--to", tmp_path).exit_code == 0
    fresh, committed = ({path.name: path.read_text() for path in each.glob("*.avsc")} for each in (tmp_path, OURS))
    assert fresh == committed, "Run: saga schemas export processor.examples.fulfilment:app"
    assert {f"{apache(json.loads(text)).fullname}.avsc" for text in fresh.values()} == set(fresh) != set()


def test_check_names_a_stale_file_and_leaves_it(tmp_path):
    export("--to", tmp_path)
    assert export("--to", tmp_path, "--check").exit_code == 0
    (stale := tmp_path / "orders.OrderPlacedV1.avsc").write_text("{}")
    result = export("--to", tmp_path, "--check")
    assert (result.exit_code, stale.read_text()) == (1, "{}")
    assert stale.name in result.output
