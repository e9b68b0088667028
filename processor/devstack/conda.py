"""Installs conda-forge packages: `conda.py PREFIX DOWNLOADS SPEC...`. A program, so that Ctrl-C can end it."""

import asyncio
import sys
from pathlib import Path

import rattler


async def install(prefix: str, downloads: str, *specs: str) -> None:
    gateway = rattler.Gateway(cache_dir=Path(downloads, "index"))
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=machine)
    await rattler.install(records, prefix, cache_dir=Path(downloads, "packages"), show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(install(*sys.argv[1:]))
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
