import re
import subprocess
import sys

import pytest

from tests.docs import commands
from tests.world import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNABLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if RUNNABLE.search(page.read_text())], ids=lambda p: p.name)
def test_the_code_of_a_page_runs_and_its_tests_pass(page, tmp_path):
    code = "\n\n".join(RUNNABLE.findall(page.read_text()))
    (tmp_path / "test_page.py").write_text(code)
    runner = ["-m", "pytest", "-q"] if re.search(r"^def test_", code, re.MULTILINE) else []
    done = subprocess.run([sys.executable, *runner, "test_page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCED.sub("", page.read_text())):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_every_test_file_that_the_docs_name_exists():
    files = {path.name for path in (ROOT / "tests").rglob("*.py")}
    named = {
        name for page in PAGES for name in re.findall(r"\btest_\w+\.py", page.read_text()) if page.name != "tutorial.md"
    }
    assert "test_atomic_step.py" in named
    assert named - files == set()


def test_the_reference_of_commands_is_current():
    assert commands.PAGE.read_text() == commands.page(), "Run python -m tests.docs.commands"
