"""Who races, on how large a backlog, and how each peer is built. Builds go to the dev stack's cache on first use."""

import hashlib
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from processor.devstack.cache import cached
from processor.devstack.programs import _PLUGIN, _from_maven, java_home

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Contestant:
    name: str
    share: float  # Its backlog, as a multiple of the product's, so that all run about as long.
    warm_up: int  # Orders. Many, where there is a JIT compiler to wait for.
    build: Callable[[], list[object]] | None = None  # Gives the command that starts one worker.


def _kafka_streams() -> list[object]:
    sources = [HERE / "kafka_streams" / name for name in ("pom.xml", "Worker.java")]

    def build(entry: Path) -> None:
        for source in sources:
            shutil.copy(source, entry)
        _from_maven(entry, "Kafka Streams", 200, f"{_PLUGIN}:copy-dependencies", "-DoutputDirectory=jars")
        javac = str(java_home() / "bin/javac")
        subprocess.run([javac, "-cp", "jars/*", "-d", "classes", "Worker.java"], cwd=entry, check=True)

    entry = cached(f"peer-kafka-streams-{_digest(*(source.read_text() for source in sources))}", build)
    jvm = ["-Xms1g", "-Xmx1g", "--enable-native-access=ALL-UNNAMED"]
    return [java_home() / "bin/java", *jvm, "-cp", f"{entry}/classes:{entry}/jars/*", "Worker"]


def _quix() -> list[object]:
    requirements = HERE / "quix/requirements.txt"

    def build(entry: Path) -> None:
        print("Installing Quix Streams (first use only)", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", entry], check=True)
        subprocess.run(
            [entry / "bin/pip", "install", "-q", "--disable-pip-version-check", "-r", requirements], check=True
        )

    entry = cached(f"peer-quix-{_digest(sys.version, requirements.read_text())}", build)
    return [entry / "bin/python", "-m", "benchmarks.peers.quix.worker"]


def _digest(*texts: str) -> str:
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:12]


PRODUCT = Contestant("saga", 1, 15_000)
KAFKA_STREAMS = Contestant("Kafka Streams", 1.25, 150_000, _kafka_streams)
QUIX = Contestant("Quix Streams", 0.6, 6000, _quix)
