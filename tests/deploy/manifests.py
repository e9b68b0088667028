"""The example overlay, as kustomize renders it."""

import re
import shutil

import yaml

from tests.deploy.tools import run, tool
from tests.world import ROOT

WORKLOADS = ("StatefulSet", "Deployment", "Job")


class Manifests:
    """With `components`, those that the example names in a comment are switched on."""

    def __init__(self, folder, components=False, settings=None):
        overlay = shutil.copytree(ROOT / "k8s", folder / "k8s", dirs_exist_ok=True) / "example"
        text = (overlay / "kustomization.yaml").read_text()
        kustomization = yaml.safe_load(re.sub(r"(?m)^# (components:|  - )", r"\1", text) if components else text)
        if settings is not None:
            kustomization["configMapGenerator"][0]["literals"] = [f"{key}={value}" for key, value in settings.items()]
        (overlay / "kustomization.yaml").write_text(yaml.safe_dump(kustomization))
        self.text = run(tool("kustomize"), "build", overlay)
        self.objects = list(yaml.safe_load_all(self.text))

    def all(self, *kinds):
        return [each for each in self.objects if each["kind"] in kinds]

    def one(self, kinds, name):
        [found] = [each for each in self.all(*kinds.split()) if each["metadata"]["name"].startswith(name)]
        return found

    def pod(self, component):
        return self.one(" ".join(WORKLOADS), f"saga-{component}")["spec"]["template"]["spec"]
