"""A worker's process, and what it uses."""

import urllib.request
from contextlib import suppress

import psutil

from benchmarks.bench import FailedError
from processor.devstack import Child


def family(child: Child) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(child.pid)
        return [root, *root.children(recursive=True)]
    return []


class Worker(Child):
    address = ""
    peak_mb = 0.0

    def cpu(self) -> float:
        """Seconds so far, on all its threads."""
        return float(sum(self._itself().cpu_times()[:2]))

    def weigh(self) -> None:
        self.peak_mb = max(self.peak_mb, self._itself().memory_info().rss / 1e6)

    def is_ready(self) -> bool:
        self.weigh()
        with suppress(OSError), urllib.request.urlopen(f"http://{self.address}/readyz", timeout=5):
            return True
        return False

    def stop(self) -> None:
        """Gently, so that its store is closed and a profiler around it writes its file."""
        if self.alive:
            self._itself().terminate()
            self.wait(60)

    def _itself(self) -> psutil.Process:
        """Without a profiler that started it."""
        if not self.alive:
            raise FailedError(f"A worker stopped. The end of its log:\n{self.output()[-3000:]}")
        return family(self)[-1]
