"""Apicurio Registry, which speaks Confluent's API."""

import http.client
from contextlib import closing
from pathlib import Path

from processor.devstack.child import Child, PathLike
from processor.devstack.ports import HOST, free_port
from processor.devstack.programs import java_command, registry_jar
from processor.devstack.service import Service

_API = "/apis/ccompat/v7"


class Registry(Service):
    """A running registry. It keeps its schemas in its folder, so they survive a kill."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).resolve()
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}{_API}"
        properties = {
            "quarkus.http.host": HOST,
            "quarkus.http.port": self.port,
            "quarkus.management.host": HOST,
            "quarkus.management.port": free_port(),
            "apicurio.datasource.url": "jdbc:h2:file:./schemas;WRITE_DELAY=0",
            "vertx.cacheDirBase": "vertx",
        }
        flags = [f"-D{key}={value}" for key, value in properties.items()]
        command = [*java_command("512m"), *flags, "-jar", registry_jar()]
        self.child = Child(command, self.folder / "registry.log", cwd=self.folder)
        with self._closing_on_failure():
            self.start()

    def start(self) -> None:
        """Starts it again after `child.kill()`, and waits until it serves."""
        self.child.start()
        self.child.wait_until(lambda _: self._answers(), "The schema registry")

    def close(self) -> None:
        self.child.kill()

    def _answers(self) -> bool:
        try:
            with closing(http.client.HTTPConnection(HOST, self.port, timeout=10)) as connection:
                connection.request("GET", f"{_API}/subjects")
                return connection.getresponse().status == http.HTTPStatus.OK
        except (OSError, http.client.HTTPException):
            return False
