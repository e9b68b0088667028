import re
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "testing.md").read_text()


def test_the_manuals_tests_pass_and_the_explorer_prints_what_it_shows(saga_kit, capsys):
    names = {}
    exec("\n".join(re.findall(r"(?s)```python\n(.*?)```", PAGE)), names)
    [shown] = re.findall(r"(?s)```text\n(.*?)```", PAGE)
    assert capsys.readouterr().out.startswith(shown)
    tests = [function for name, function in names.items() if name.startswith("test_")]
    assert tests
    for test in tests:
        test(saga_kit)
