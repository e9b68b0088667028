"""Runs a downloading program and shows how far it is."""

import contextlib
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from processor.devstack.child import Child


def download(
    title: str, command: Sequence[object], folder: Path, megabytes: int, env: Mapping[str, str] | None = None
) -> None:
    """Runs `command` in `folder`. Progress is the folder's growth towards about `megabytes`."""
    console = Console(stderr=True, markup=False, highlight=False)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    began = time.monotonic()
    with Child(command, folder / "download.log", env, folder) as child:
        if console.is_terminal:
            with Progress(*columns, console=console, transient=True) as progress:
                task = progress.add_task(f"Downloading {title}", total=megabytes)
                while child.alive:
                    progress.update(task, completed=min(_megabytes_in(folder), megabytes * 0.99))
                    time.sleep(0.3)
        else:
            console.print(f"Downloading {title} (first use only)")
        child.finish(f"Could not download {title}. Check the network, then run the command again.")
    console.print(f"Downloaded {title} in {time.monotonic() - began:.0f} s")


def _megabytes_in(folder: Path) -> float:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                size += Path(parent, name).lstat().st_size
    return size / 1e6
