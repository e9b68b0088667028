"""An app on the dev stack. Its parts are the real `saga` commands, as child processes."""

import http.client
import json
import os
import secrets
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import Any, Self

from processor.core.errors import SagaError
from processor.devstack.child import Child
from processor.devstack.ports import HOST, free_port
from processor.devstack.stack import Stack
from processor.kafka import catalog
from processor.kafka.cluster import Cluster
from processor.settings import PREFIX, load_settings

HOMES = 4

_SAGA = [sys.executable, "-P", "-m", "processor.cli"]
# The other settings describe another environment, which nothing here may reach.
_INHERITED = {"SAGA_LOG_LEVEL", "SAGA_STATE_MEMORY_MB", "SAGA_STEP_TIMEOUT_SECONDS"}


class Part(Child):
    """A command that runs until it is stopped. It keeps its address from one start to the next."""

    def __init__(self, name: str, verb: str, port: int, deployment: "Deployment", env: dict[str, str]) -> None:
        self.name, self.port, self._read = name, port, 0
        log = deployment.folder / f"{name}.log"
        log.unlink(missing_ok=True)
        own = {"SAGA_HTTP_BIND": f"{HOST}:{self.port}", "SAGA_STATE_DIR": str(deployment.folder / name)}
        super().__init__([*_SAGA, verb, deployment.spec], log, {**deployment.env, **own, **env})

    @property
    def ready(self) -> bool:
        try:
            with closing(http.client.HTTPConnection(HOST, self.port, timeout=5)) as connection:
                connection.request("GET", "/readyz")
                return connection.getresponse().status == http.HTTPStatus.OK
        except (OSError, http.client.HTTPException):
            return False

    def wait_until_ready(self) -> None:
        self.wait_until(lambda _: self.ready, f"The {self.name}")

    def news(self) -> Iterator[dict[str, Any]]:
        """The log's entries since the last call. What is not JSON, such as a step's print, is an entry's `event`."""
        with self.log.open("rb") as log:
            log.seek(self._read)
            lines = [line for line in log if line.endswith(b"\n")]
        self._read += sum(map(len, lines))
        for line in lines:
            entry = None
            with suppress(ValueError, RecursionError):
                entry = json.loads(line)
            logged = isinstance(entry, dict) and {"event", "level"} <= entry.keys()
            yield entry if entry and logged else {"event": line.decode(errors="backslashreplace").rstrip()}


class Deployment:
    def __init__(self, stack: Stack, spec: str) -> None:
        self.stack, self.spec, self.folder = stack, spec, stack.folder / "app"
        self.parts: dict[str, Part] = {}
        self._ports = defaultdict[str, int](free_port)
        inherited = {key: text for key, text in os.environ.items() if key in _INHERITED or not key.startswith(PREFIX)}
        self.env = {**inherited, **stack.env, "PYTHONUNBUFFERED": "1"}
        self.settings = load_settings(self.env)
        self._token = secrets.token_urlsafe()  # One for all starts, so that a reload signs nobody out.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def provision(self, topics: Iterable[str]) -> None:
        """Also creates the declared topics, which elsewhere belong to the services that write them."""
        missing = set(topics)
        for topic in missing - catalog.describe(Cluster(self.settings), missing).keys():
            self.stack.kafka.create(topic, HOMES)
        log = self.folder / "provision.log"
        log.unlink(missing_ok=True)
        with Child([*_SAGA, "provision", self.spec, "--partitions", HOMES], log, self.env) as child:
            if child.wait():
                raise SagaError(child.output().split("Error: ", 1)[-1].strip())

    def start(self, workers: Iterable[str]) -> None:
        """Starts the workers and the mirror, unless they are running."""
        for worker in workers:
            self._run(worker, "run", SAGA_WORKER_NAME=worker)
        self._run("mirror", "mirror")

    def start_console(self) -> None:
        self._run("console", "console", SAGA_CONSOLE_TOKEN=self._token)

    @property
    def console_link(self) -> str:
        """It signs in. A browser sends no fragment to a server or its log."""
        return f"http://{HOST}:{self._ports['console']}/#token={self._token}"

    def stop(self) -> None:
        try:
            for part in self.parts.values():
                part.signal(signal.SIGTERM)
            for part in self.parts.values():
                with suppress(subprocess.TimeoutExpired):
                    part.wait(10)
        finally:
            for part in self.parts.values():
                part.kill()

    def _run(self, name: str, verb: str, **env: str) -> None:
        if name in self.parts:
            self.parts[name].start()
        else:
            self.parts[name] = Part(name, verb, self._ports[name], self, env)
