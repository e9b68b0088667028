"""Applies the manifests to a real API server and its controllers, on loopback. With no kubelet, pods stay Pending.

CRDS names a folder with the definitions of ScaledObject, TriggerAuthentication, PodMonitor and PrometheusRule, which
come with KEDA and the Prometheus Operator.
"""

import json
import os
import secrets
import subprocess
import time
from contextlib import ExitStack

import pytest
import yaml

from processor.devstack import Child, free_port
from tests.deploy.manifests import Manifests
from tests.deploy.tools import run, tool
from tests.security.certificates import Authority

STRICT = ["--validate=strict", "--warnings-as-errors"]


class Kubectl:
    def __init__(self, config):
        self.command = [tool("kubectl"), "--kubeconfig", config, "--cache-dir", config.with_name("cache")]

    def __call__(self, *words, input=None):
        return run(*self.command, "--namespace", "shipping", *words, input=input)

    def attempt(self, *words, input=None):
        return subprocess.run([*self.command, *words], input=input, capture_output=True, text=True, timeout=60)

    def apply(self, text):
        """As docs/deploying.md has it."""
        self("delete", "job", "saga-provision", "--ignore-not-found")
        self("apply", *STRICT, "--filename", "-", input=text)


def until(condition, what):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, f"waited for {what}"
        time.sleep(0.3)


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("cluster"), secrets.token_hex()
    authority, port = Authority(folder, "cluster"), free_port()
    pem, etcd, peer = authority.issue("server"), *(f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(authority.path)}
    config = {
        "clusters": [{"name": "own", "cluster": server}],
        "users": [{"name": "own", "user": {"token": token}}],
        "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
        "current-context": "own",
    }
    (folder / "config").write_text(yaml.safe_dump(config))
    kubectl = Kubectl(folder / "config")
    with ExitStack() as running:

        def start(name, **flags):
            words = [f"--{key.replace('_', '-')}={value}" for key, value in flags.items()]
            running.enter_context(Child([tool(name), *words], folder / f"{name}.log", env={}))

        start(
            "etcd",
            data_dir=folder / "etcd",
            listen_client_urls=etcd,
            advertise_client_urls=etcd,
            listen_peer_urls=peer,
            initial_advertise_peer_urls=peer,
            initial_cluster=f"default={peer}",
        )
        start(
            "kube-apiserver",
            etcd_servers=etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=port,
            endpoint_reconciler_type="none",
            tls_cert_file=pem,
            tls_private_key_file=pem,
            token_auth_file=folder / "tokens",
            authorization_mode="RBAC",
            service_account_issuer=server["server"],
            service_account_key_file=pem,
            service_account_signing_key_file=pem,
            service_cluster_ip_range="10.0.0.0/24",
        )
        until(lambda: kubectl.attempt("get", "--raw", "/readyz").returncode == 0, "the API server")
        controllers = "serviceaccount,statefulset,deployment,replicaset,job,garbagecollector"
        start(
            "kube-controller-manager",
            kubeconfig=folder / "config",
            secure_port=0,
            leader_elect="false",
            controllers=controllers,
        )
        yield kubectl


def test_the_example_applies_and_its_pods_are_admitted_as_restricted(kubectl, tmp_path):
    kubectl.apply(Manifests(tmp_path).text)

    def components():
        pods = json.loads(kubectl("get", "pods", "--output=json"))["items"]
        return sorted(pod["metadata"]["labels"]["app.kubernetes.io/component"] for pod in pods)

    until(lambda: components() == ["console", "mirror", "provision", "worker", "worker"], "all five pods at once")
    claims = kubectl("get", "persistentvolumeclaims", "--output=name")
    assert [name.rpartition("/")[2] for name in claims.split()] == ["state-saga-worker-0", "state-saga-worker-1"]


def test_a_second_release_applies_over_the_first(kubectl, tmp_path):
    first = Manifests(tmp_path).text
    kubectl.apply(first)
    kubectl.apply(first.replace("shipping:1.0.0", "shipping:1.1.0"))
    assert "shipping:1.0.0" not in kubectl("get", "job,statefulset,deployment", "--output=wide")


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("podManagementPolicy", "podManagmentPolicy", "podManagmentPolicy"),
        ("allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true", "violate PodSecurity"),
    ],
)
def test_this_check_would_notice_a_fault(kubectl, tmp_path, right, wrong, said):
    manifests = Manifests(tmp_path)
    kubectl.apply(manifests.text)
    faulty = yaml.safe_dump(manifests.one("StatefulSet", "saga-worker")).replace(right, wrong)
    done = kubectl.attempt("apply", *STRICT, "--dry-run=server", "--filename", "-", input=faulty)
    assert done.returncode and said in done.stderr


def test_the_components_fit_their_operators_definitions(kubectl, tmp_path):
    assert "CRDS" in os.environ, __doc__
    kubectl("create", "--filename", os.environ["CRDS"])
    kubectl("wait", "--for=condition=Established", "customresourcedefinitions", "--all")
    kubectl.apply(Manifests(tmp_path, components=True).text)
    assert kubectl("get", "scaledobject/saga-worker", "--output=jsonpath={.spec.maxReplicaCount}") == "12"
