import re

import pytest

from processor.kafka.options import Options
from processor.runtime.worker import STOP_SECONDS
from processor.settings import load_settings
from tests.deploy.manifests import WORKLOADS, Manifests
from tests.world import ROOT

DOCKERFILE = (ROOT / "Dockerfile").read_text()


@pytest.fixture(scope="module")
def manifests(tmp_path_factory):
    return Manifests(tmp_path_factory.mktemp("manifests"), components=True)


@pytest.mark.parametrize("component", ["worker", "mirror", "console", "provision"])
def test_a_pod_has_no_privilege_and_agrees_with_the_image(manifests, component):
    pod = manifests.pod(component)
    [container] = pod["containers"]
    assert pod["automountServiceAccountToken"] is pod["enableServiceLinks"] is False
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    assert "USER {runAsUser}:{runAsGroup}\n".format(**pod["securityContext"]) in DOCKERFILE
    assert all(f"SAGA_HTTP_BIND=0.0.0.0:{port['containerPort']}\n" in DOCKERFILE for port in container.get("ports", ()))
    assert container["image"] == "registry.example.com/shipping:1.0.0"


def test_a_worker_has_its_volume_and_time_to_stop(manifests):
    pod = manifests.pod("worker")
    [path] = [each["mountPath"] for each in pod["containers"][0]["volumeMounts"] if each["name"] == "state"]
    assert f"SAGA_STATE_DIR={path} " in DOCKERFILE
    assert pod["terminationGracePeriodSeconds"] > STOP_SECONDS


def test_the_example_holds_no_secret_and_needs_only_the_login_added(manifests):
    assert not manifests.all("Secret")
    login = {"SAGA_KAFKA_SASL_USERNAME": "me", "SAGA_KAFKA_SASL_PASSWORD": "mine"}
    assert Options(load_settings(manifests.one("ConfigMap", "saga-settings")["data"] | login)).protocol == "SASL_SSL"
    assert len(manifests.all(*WORKLOADS)) == 4


def test_scaling_follows_the_apps_group_and_stops_at_its_homes(tmp_path):
    manifests = Manifests(tmp_path, components=True, settings={"HOMES": 7, "SAGA_APP_NAME": "billing"})
    scaling = manifests.one("ScaledObject", "saga-worker")["spec"]
    assert (scaling["maxReplicaCount"], scaling["triggers"][0]["metadata"]["consumerGroup"]) == (7, "billing")
    assert "replicas" not in manifests.one("StatefulSet", "saga-worker")["spec"]


def test_each_alert_names_a_section_of_the_runbook(manifests):
    rules = manifests.one("PrometheusRule", "saga")["spec"]["groups"][0]["rules"]
    sections = re.findall(r"(?m)^## (.*)", (ROOT / "docs/runbook.md").read_text())
    assert {rule["annotations"]["runbook"] for rule in rules} <= set(sections)
