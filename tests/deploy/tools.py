"""The programs that check a deployment. Like the dev stack's, they come from conda-forge on first use."""

import subprocess

from processor.devstack import programs

PACKAGES = {
    "docker-compose": ("docker-compose", "5.5.1"),
    "etcd": ("etcd", "3.4.16"),
    "kube-apiserver": ("kubernetes-server", "1.34.3"),
    "kube-controller-manager": ("kubernetes-server", "1.34.3"),
    "kubectl": ("kubernetes-client", "1.34.3"),
    "kustomize": ("kustomize", "5.8.1"),
}


def tool(name):
    package, version = PACKAGES[name]
    return programs._from_conda(f"{package}-{version}", package, 100, f"{package}=={version}") / "bin" / name


def run(*command, **options):
    """What it printed. It must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
