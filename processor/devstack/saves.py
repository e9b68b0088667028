"""Notices saved source files."""

import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from typing import Self

import watchfiles

from processor.core.errors import SagaError


class Saves:
    """Watches on a thread, so that a save during a reload is not missed."""

    def __init__(self, folders: Iterable[Path]) -> None:
        self._folders, self._stop, self._saved = list(folders), threading.Event(), SimpleQueue[Path]()

    def __enter__(self) -> Self:
        self._pool = ThreadPoolExecutor(1)
        self._watching = self._pool.submit(self._watch)
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._pool.shutdown()

    def take(self) -> list[Path]:
        """The files that have changed since the last call."""
        if self._watching.done():
            raise SagaError(
                f"Cannot watch {self._folders[0]} for saves: {self._watching.exception()}. "
                "Run this in the project's own folder, or set WATCHFILES_FORCE_POLLING=1."
            )
        return sorted({self._saved.get() for _ in range(self._saved.qsize())})

    def _watch(self) -> None:
        sources = watchfiles.PythonFilter(extra_extensions=[".avsc"])
        # The stack's own writes keep the folder busy, so the wait for a quiet moment is kept short.
        for changes in watchfiles.watch(
            *self._folders, watch_filter=sources, debounce=300, stop_event=self._stop, ignore_permission_denied=True
        ):
            for _, path in changes:
                self._saved.put(Path(path))
