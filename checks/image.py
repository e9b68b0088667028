"""Builds the image, puts an app on top, and runs the manifests' pods from it.

Needs root, and Debian's buildah, podman and runc. BASE names the base image. Without it, mmdebstrap makes one from
Debian's Python, so that no image registry is needed.
"""

import os
import re
import shutil
import ssl
import uuid

import pytest

from processor.devstack import Child
from processor.devstack.cache import cached
from tests.deploy.pods import Namespace
from tests.deploy.release import deploy, roll
from tests.deploy.tools import run
from tests.world import ROOT


class Podman:
    """With storage of its own."""

    def __init__(self, folder):
        self.storage = ["--root", folder / "root", "--runroot", folder / "run", "--storage-driver", "vfs"]
        self.command = ["podman", *self.storage, "--runtime", "runc", "--cgroup-manager", "cgroupfs"]
        self.command += ["--events-backend", "none", "--tmpdir", folder / "tmp"]

    def build(self, tag, folder, *options):
        run("buildah", *self.storage, "bud", "--isolation", "chroot", "--tag", tag, *options, folder)

    def container(self, verb, *words):
        limits = ["--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096", "--cgroup-parent", "/saga-check"]
        # Kubernetes mounts no /tmp under a read-only root, where podman would.
        locked = ["--read-only", "--read-only-tmpfs=false", "--cap-drop", "ALL", "--security-opt", "no-new-privileges"]
        return [*self.command, verb, "--network", "host", *limits, *locked, *words]


class Containers(Namespace):
    def launch(self, pod):
        [container], user = pod.spec["containers"], pod.spec["securityContext"]
        pod.volume.mkdir(exist_ok=True)
        os.chown(pod.volume, 0, user["fsGroup"])
        pod.volume.chmod(0o2775)
        mounts = [
            f"--volume={pod.volume}:{each['mountPath']}"
            for each in container["volumeMounts"]
            if each["name"] == "state"
        ]
        memory = container["resources"]["limits"]["memory"].removesuffix("i")
        options = ["--user={runAsUser}:{runAsGroup}".format(**user), f"--memory={memory}", "--image-volume=ignore"]
        env, name = [f"--env={key}={value}" for key, value in pod.env.items()], f"pod-{uuid.uuid4().hex}"
        # Made once and started again, since making one copies the whole image.
        run(*self.podman.container("create", f"--name={name}", *options, *mounts, *env, "shop", *pod.arguments))
        self.callback(run, *self.podman.command, "rm", "--force", "--time=0", name)
        return Child([*self.podman.command, "start", "--attach", "--sig-proxy", name], pod.log)


def debian_base(entry):
    packages = "--include=python3,python3-venv,ca-certificates"
    run("mmdebstrap", "--quiet", "--variant=apt", packages, "bookworm", entry / "base.tar")


@pytest.fixture(scope="module")
def podman(tmp_path_factory):
    needed = ["buildah", "podman", "runc", "mmdebstrap"]
    assert os.geteuid() == 0 and all(map(shutil.which, needed)), f"Run as root, after: apt install {' '.join(needed)}"
    folder = tmp_path_factory.mktemp("images")
    podman, base = Podman(folder), os.environ.get("BASE")
    if base is None:
        archive, base = cached("debian-base", debian_base) / "base.tar", "localhost/base"
        run(*podman.command, "import", "--change", "ENV PATH=/usr/sbin:/usr/bin:/sbin:/bin", archive, base)
    trust = f"{ssl.get_default_verify_paths().cafile}:/etc/ssl/certs/ca-certificates.crt:ro"  # For pip behind a proxy.
    podman.build("saga-processor", ROOT, "--build-arg", f"BASE={base}", "--volume", trust)

    (folder / "app/shop").mkdir(parents=True)
    shutil.copy(ROOT / "processor/examples/fulfilment.py", folder / "app/shop/sagas.py")
    three_lines = re.findall(r"(?m)^#   (.*)", (ROOT / "Dockerfile").read_text())
    (folder / "app/Dockerfile").write_text("\n".join(three_lines))
    podman.build("shop", folder / "app")
    yield podman
    run(*podman.command, "rmi", "--all", "--force")


def test_the_image_has_the_pinned_packages_and_no_root_compiler_or_dev_stack(podman):
    script = "id -u; command -v cc gcc java postgres; echo --; saga demo 2>&1; echo --; pip freeze"
    found, demo, frozen = run(*podman.container("run", "--entrypoint=sh", "shop", "-c", script)).split("--\n")
    assert found == "10001\n"
    assert "needs the extra `devstack`" in demo
    installed = dict(re.findall(r"(?m)^(\S+)==(\S+)", frozen.lower().replace("_", "-")))
    assert installed.items() <= dict(re.findall(r"(?m)^(\S+)==(\S+)", (ROOT / "requirements.txt").read_text())).items()
    assert {"uvicorn", "opentelemetry-sdk"} <= installed.keys()
    assert not {"py-rattler", "pytest"} & installed.keys()


def test_an_app_on_top_of_the_image_runs_as_the_manifests_say_and_rolls_under_load(podman, world, database):
    with Containers(world, database, homes=4, app="shop.sagas:app") as namespace:
        namespace.podman = podman
        *workers, _, console = pods = deploy(namespace)
        roll(namespace, workers)
        assert "Sign in" in console.get("/")[1]
        for pod in pods:
            pod.stop()
