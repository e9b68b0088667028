"""The three services together."""

import fcntl
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from psycopg.errors import DuplicateDatabase

from processor.core.errors import SagaError
from processor.devstack import programs
from processor.devstack.child import PathLike
from processor.devstack.kafka import Kafka
from processor.devstack.postgres import Postgres
from processor.devstack.registry import Registry

_DATABASE = "saga"


class Stack:
    """Runs the services inside a `with` block. Their data stays in `folder`; with none, it is removed at the end."""

    kafka: Kafka
    registry: Registry
    postgres: Postgres
    folder: Path

    def __init__(self, folder: PathLike | None = None, brokers: int = 1) -> None:
        self._kept_in = folder
        self._brokers = brokers

    @property
    def env(self) -> dict[str, str]:
        return {
            "SAGA_KAFKA_BOOTSTRAP": self.kafka.bootstrap,
            "SAGA_REGISTRY_URL": self.registry.url,
            "SAGA_POSTGRES_URL": self.postgres.url(_DATABASE),
        }

    def __enter__(self) -> Self:
        install()  # Downloads come first, on this thread, where Ctrl-C reaches them.
        with ExitStack() as cleanup:
            self._claim_folder(cleanup)
            pool = cleanup.enter_context(ThreadPoolExecutor())
            kafka = pool.submit(Kafka, self.folder / "kafka", self._brokers)
            registry = pool.submit(Registry, self.folder / "registry")
            postgres = pool.submit(Postgres, self.folder / "postgres")
            for starting in (kafka, registry, postgres):
                cleanup.callback(_close_if_started, starting)
            self.kafka, self.registry, self.postgres = kafka.result(), registry.result(), postgres.result()
            with suppress(DuplicateDatabase):
                self.postgres.create_database(_DATABASE)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _claim_folder(self, cleanup: ExitStack) -> None:
        folder = self._kept_in or cleanup.enter_context(tempfile.TemporaryDirectory(prefix="saga-stack-"))
        self.folder = Path(folder).resolve()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            fcntl.flock(cleanup.enter_context((self.folder / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SagaError(f"Another dev stack is running in {self.folder}. Stop it, or use another folder.") from None
        except OSError as error:
            raise SagaError(f"Cannot keep data in {self.folder}: {error.strerror}. Use another folder.") from error


def install() -> None:
    for program in (programs.java_home, programs.kafka_jars, programs.registry_jar, programs.postgres_binaries):
        program()


def _close_if_started(starting: Future[Any]) -> None:
    if not starting.exception():
        starting.result().close()
