"""The `saga` command as a person runs it: in a project's folder, with no SAGA_* variable set."""

import os
import re
import signal
import subprocess
import time

from processor.devstack import Child
from tests.world import SAGA

CLEAN = {key: text for key, text in os.environ.items() if not re.match("SAGA_(?!DEVSTACK_)", key)}


def run(folder, *command, env=None, input=None):
    options = {"cwd": folder, "env": {**CLEAN, **(env or {})}, "input": input}
    done = subprocess.run(command, **options, capture_output=True, text=True, timeout=150)
    assert "Traceback (most" not in done.stderr, done.stderr
    return done


def saga(folder, *words, **options):
    done = run(folder, *SAGA, *words, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Running(Child):
    def __init__(self, folder, log, *words, env=None):
        super().__init__([*SAGA, *words], log, {**CLEAN, **(env or {})}, folder)
        self.seen = 0

    def says(self, text):
        """Waits for the text, and gives all that was printed since the last wait."""
        deadline = time.monotonic() + 180
        while True:
            alive, news = self.alive, self.output()[self.seen :]
            if text in news:
                said = news[: news.index(text) + len(text)]
                self.seen += len(said)
                return said
            assert alive and time.monotonic() < deadline, f"no {text!r} in:\n{self.output()}"
            time.sleep(0.05)

    def interrupt(self):
        self.signal(signal.SIGINT)
        return self.wait(60)
