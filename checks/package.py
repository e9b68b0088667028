"""Installs the last commit outside the checkout, as a wheel and from git, and runs `saga demo` from each.

PYTHONS names the interpreters. The default is "python3.11 python3.13".
"""

import os
import shlex
import subprocess

import pytest

from tests.deploy.tools import run
from tests.world import ROOT

PYTHONS = os.environ.get("PYTHONS", "python3.11 python3.13").split()
ENV = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that a file missing from either is noticed."""
    folder = tmp_path_factory.mktemp("built")
    run("git", "clone", "--quiet", ROOT, folder / "source")
    run("uv", "build", "--quiet", "--out-dir", folder, folder / "source")
    [built] = folder.glob("*.whl")
    return built


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("python", PYTHONS, ids=os.path.basename)
def test_an_installed_package_runs_the_demo(request, tmp_path, python, source):
    run(python, "-m", "venv", tmp_path / "venv")
    pip, saga, there = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/saga", {"cwd": tmp_path, "env": ENV}
    run(pip, "install", request.getfixturevalue("wheel") if source == "wheel" else f"git+{ROOT.as_uri()}", **there)

    def advice(*words):
        done = subprocess.run([saga, *words], capture_output=True, text=True, timeout=120, **there)
        assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
        return shlex.split(done.stderr.partition("pip install ")[2])

    assert any("uvicorn" in word for word in advice("console", "processor.examples.fulfilment:app"))
    run(pip, "install", *advice("demo"), **there)
    print(run(saga, "demo", **there))
    run(saga, "new", "shop", **there)
    assert (tmp_path / "shop/k8s/base/worker.yaml").read_text() == (ROOT / "k8s/base/worker.yaml").read_text()
