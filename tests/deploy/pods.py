"""Does a kubelet's work for one pod: its command, environment, probes and grace period, all from its manifest."""

import re
import signal
import threading
import time
from contextlib import ExitStack

from processor.devstack import Child, free_port
from tests.deploy.manifests import Manifests
from tests.world import FULFILMENT, ROOT, SAGA, get

TOKEN = "a-token-for-the-console-0123456789"


class Namespace(ExitStack):
    """The example overlay, pointed at the world's services. Pods are processes, unless `launch` is overridden."""

    def __init__(self, world, database, homes, app=FULFILMENT):
        super().__init__()
        self.world = world
        world.create_topics(homes)
        settings = {key: value for key, value in world.env.items() if key.startswith("SAGA_")}
        self.manifests = Manifests(world.folder, settings={**settings, "APP": app, "HOMES": homes})
        self.secrets = {
            "saga-secrets": {"SAGA_POSTGRES_URL": database},
            "saga-console-secrets": {"SAGA_CONSOLE_TOKEN": TOKEN},
        }

    def pod(self, component, suffix="0"):
        pod = Pod(self, self.manifests.pod(component), f"saga-{component}-{suffix}")
        self.callback(pod.close)
        return pod

    def launch(self, pod):
        return Child([*SAGA, *pod.arguments], pod.log, {**pod.env, "SAGA_STATE_DIR": str(pod.volume)}, ROOT)


class Pod:
    def __init__(self, namespace, spec, name):
        self.world, self.spec, self.name, [self.container] = namespace.world, spec, name, spec["containers"]
        self.address, self.log = f"127.0.0.1:{free_port()}", self.world.folder / f"{name}.log"
        self.volume = self.world.folder / f"state-{name}"
        # Pods here share one network, so each gets a port of its own.
        self.env = {**self._environment(namespace), "SAGA_HTTP_BIND": self.address}
        self.arguments = [re.sub(r"\$\((\w+)\)", lambda found: self.env[found[1]], a) for a in self.container["args"]]
        self.child, self.tripped, self._probing = namespace.launch(self), [], threading.Event()

    def get(self, path):
        return get(f"http://{self.address}{path}")

    def passes(self, probe):
        return self.get(self.container[probe]["httpGet"]["path"])[0] == 200

    def ready(self):
        """Restarts it when it exits, as a kubelet does. From then on, a failed liveness probe is kept in `tripped`."""
        startup = self.container["startupProbe"]
        for probe in ("startupProbe", "readinessProbe"):
            self.world.until(
                lambda probe=probe: self.child.start() or self.passes(probe),
                f"the {probe} of {self.name}",
                startup["periodSeconds"] * startup["failureThreshold"],
            )
        self._probing = threading.Event()
        threading.Thread(target=self._watch, args=(self._probing,), daemon=True).start()
        return self

    def stop(self):
        self._probing.set()
        self.child.signal(signal.SIGTERM)
        assert self.child.wait(self.spec["terminationGracePeriodSeconds"]) == 0
        assert not self.tripped

    def close(self):
        self._probing.set()
        self.child.kill()
        print(f"--- {self.name}\n{self.child.output()[-3000:]}")

    def _watch(self, over):
        while not over.wait(0.5):
            if not self.passes("livenessProbe") and not over.is_set():
                self.tripped.append(time.time())

    def _environment(self, namespace):
        env = {}
        for source in self.container["envFrom"]:
            if reference := source.get("configMapRef"):
                env |= namespace.manifests.one("ConfigMap", reference["name"])["data"]
            elif (reference := source["secretRef"])["name"] in namespace.secrets or not reference.get("optional"):
                env |= namespace.secrets[reference["name"]]
        for each in self.container.get("env", ()):
            fields = {"metadata.name": self.name}
            env[each["name"]] = each.get("value") or fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
        return env
