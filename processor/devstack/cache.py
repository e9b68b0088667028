"""The folder of downloaded programs. Each entry is whole or made again, by one process at a time."""

import fcntl
import os
import shutil
import stat
import sys
from collections.abc import Callable
from pathlib import Path

from processor.core.errors import SagaError

SETTING = "SAGA_DEVSTACK_CACHE"


def cache_folder() -> Path:
    if chosen := os.environ.get(SETTING):
        folder = Path(chosen).expanduser()
    elif os.geteuid() == 0:
        # PostgreSQL runs as nobody, who cannot enter root's home.
        folder = Path("/var/cache/saga-devstack")
    else:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "saga-devstack"
    remedy = f"Set {SETTING} to a folder that only you can write to."
    try:
        if not folder.exists():
            folder.mkdir(mode=0o755, parents=True, exist_ok=True)
            folder.chmod(0o755)
        folder = folder.resolve()
        status = folder.stat()
    except OSError as error:
        raise SagaError(f"Cannot make the dev stack's cache {folder}: {error.strerror}. {remedy}") from error
    if not stat.S_ISDIR(status.st_mode):
        raise SagaError(f"The dev stack's cache {folder} is not a folder. {remedy}")
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise SagaError(f"Other users can change the programs in the dev stack's cache {folder}. {remedy}")
    return folder


def cached(name: str, build: Callable[[Path], None]) -> Path:
    """The entry's folder, which `build` fills on first use."""
    # Built in place and then marked, since conda writes the final path into its programs.
    entry = cache_folder() / name
    mark = entry / ".complete"
    if mark.exists():
        return entry
    with entry.with_name(f"{name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another process to install {name}", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not mark.exists():
            shutil.rmtree(entry, ignore_errors=True)
            entry.mkdir()
            build(entry)
            _let_all_read(entry)
            mark.touch()
    return entry


def _let_all_read(entry: Path) -> None:
    for path in (entry, *entry.rglob("*")):
        if not path.is_symlink():
            path.chmod(0o755 if path.stat().st_mode & stat.S_IXUSR else 0o644)
