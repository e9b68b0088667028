"""PostgreSQL, with the superuser `postgres` and no password."""

import os
import pwd
import shutil
import signal
import subprocess
import sys
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import psycopg
from psycopg import sql

from processor.core.errors import SagaError
from processor.devstack.cache import SETTING
from processor.devstack.child import Child, PathLike
from processor.devstack.ports import HOST, free_port
from processor.devstack.programs import postgres_binaries
from processor.devstack.service import Service


class Postgres(Service):
    """A running server. `settings` overrides postgresql.conf; a relative file name in it is looked for in `data`."""

    def __init__(self, folder: PathLike, settings: Mapping[str, object] | None = None) -> None:
        self.folder = Path(folder).resolve()
        self.data = self.folder / "data"
        self.port = free_port()
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None  # It refuses to run as root.
        if not self.data.exists():
            self._initialise()
        chosen = {
            "listen_addresses": HOST,
            "port": self.port,
            "unix_socket_directories": "",
            "lc_messages": "C",
            **(settings or {}),
        }
        self.child = self._run("postgres", self.data, *(f"--{key}={value}" for key, value in chosen.items()))
        with self._closing_on_failure():
            self.start()

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://postgres@{HOST}:{self.port}/{quote(database, safe='')}"

    def create_database(self, name: str | None = None) -> str:
        """Creates an empty database, and returns its name."""
        name = name or f"saga_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        return name

    def start(self) -> None:
        """Starts it again after `stop()`, on its old port and data, and waits until it serves."""
        self.child.start()
        self.child.wait_until(lambda output: "ready to accept connections" in output, "PostgreSQL")

    def stop(self) -> None:
        """Stops it as a crash would, dropping every connection. What was committed stays."""
        # SIGKILL would leave its shared memory behind.
        with self.child, suppress(subprocess.TimeoutExpired):
            self.child.signal(signal.SIGQUIT)
            self.child.signal(signal.SIGCONT)
            self.child.wait(10)

    def close(self) -> None:
        self.stop()

    def _initialise(self) -> None:
        fresh = self.folder / "initialising"
        shutil.rmtree(fresh, ignore_errors=True)
        fresh.mkdir(mode=0o700, parents=True)
        if self._user:
            os.chown(fresh, self._user.pw_uid, self._user.pw_gid)
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        self._run("initdb", fresh, *options).finish("PostgreSQL could not create its data folder.")
        fresh.rename(self.data)

    def _run(self, program: str, data: Path, *arguments: str) -> Child:
        # The user nobody may be unable to walk to the folder, as under /root, but can be started inside it.
        path = "/proc/self/cwd" if self._user and sys.platform == "linux" else data
        binary = postgres_binaries() / program
        env = {"PATH": os.defpath, "LC_ALL": "C"}
        log = self.folder / "postgres.log"
        try:
            return Child([binary, "-D", path, *arguments], log, env, data, user=self._user, last_signal=signal.SIGQUIT)
        except PermissionError as error:
            raise SagaError(
                f"No permission to run {binary}. Under root it runs as the user nobody. "
                f"Set {SETTING} to a folder that every user can read."
            ) from error
