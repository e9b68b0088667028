"""Tests the alert rules and the dashboard's queries. Needs promtool, from Debian's prometheus package."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from tests.deploy.tools import run
from tests.world import ROOT

CASES, COMPONENTS = Path(__file__).with_name("alerts.yaml"), ROOT / "k8s/components"


@pytest.fixture
def promtool():
    assert shutil.which("promtool"), __doc__
    return lambda *words: run("promtool", *words)


def test_each_alert_fires_when_it_should_and_only_then(promtool, tmp_path):
    rules = yaml.safe_load((COMPONENTS / "monitoring/alerts.yaml").read_text())["spec"]
    assert all(rule["alert"] in CASES.read_text() for rule in rules["groups"][0]["rules"])
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules))
    promtool("test", "rules", shutil.copy(CASES, tmp_path))


def test_each_query_of_the_dashboard_is_promql(promtool, tmp_path):
    panels = json.loads((COMPONENTS / "dashboard/saga.json").read_text())["panels"]
    queries = [target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]]
    rules = [{"record": f"panel{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "panels", "rules": rules}]}))
    assert f"{len(panels)} rules found" in promtool("check", "rules", tmp_path / "rules.yaml")
