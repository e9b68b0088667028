"""Writes stored/<format>/ with this version: `python -m tests.evolution.write_stored`.

Run it once for each new format. What a release wrote is never written again, since later ones must open it.
"""

import base64
import json
import subprocess
import sys
import tarfile
import tempfile
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import psycopg

from processor.admin.clients import Clients
from processor.admin.dispatch import Dispatch, UnansweredError
from processor.core.instance import FORMAT
from processor.devstack import Kafka, Postgres
from processor.devstack.programs import postgres_binaries
from processor.kafka.cluster import Cluster
from processor.kafka.messages import headers_of
from processor.stored import changelog
from tests.evolution.archive import FOLDER, HOMES, OWN_TOPICS, Lent, Repaid
from tests.world import ROOT, World

APP = "tests.evolution.archive:app"
# A failure keeps its traceback, which would name this machine's folders.
WORKER = f"""
import traceback
from processor.cli import main
format = traceback.TracebackException.format
traceback.TracebackException.format = lambda *a, **k: (line.replace({f"{ROOT}/"!r}, "") for line in format(*a, **k))
main()
"""


def live(world, url):
    """Leaves an instance in each status, and a record of each kind in each topic."""

    def send(event, id):  # On one partition, so that one tenant's events are forwarded.
        for tenant in ("acme", "köln"):
            world.send_raw(**world.record(event, tenant, id), partition=0)

    for topic in ("archive.loans", "archive.receipts"):
        world.kafka.create(world.topics.setdefault(topic, topic), HOMES)
    world.saga("provision", APP, "--partitions", HOMES)
    for loan, amount in [("running", 100), ("completed", 1), ("suspended", 5), ("erased", 1)]:
        send(Lent(loan, Decimal(amount)), f"lent-{loan}")
    for number in range(20):
        send(Repaid("running", Decimal("0.50")), f"repaid-{number}")
    for number, (loan, amount) in enumerate([("completed", 1), ("suspended", -1), ("suspended", 5), ("waiting", 2)]):
        send(Repaid(loan, Decimal(amount)), f"other-{number}")
    send(Lent("running", Decimal(7)), "lent-again")
    worker = world.spawn(env={"SAGA_WORKER_NAME": "worker-0"}, command=[sys.executable, "-c", WORKER]).ready()
    world.expect("dead-letters", 2)
    world.saga("dead-letters", "replay", APP, "0/0", "--by", "operator")
    dispatch = Dispatch(Clients(Cluster(world.settings), "archive"), "operator")
    list(dispatch.send([dispatch.command("erase", "loan", "acme", "erased")]))
    [seen] = dispatch.send([dispatch.command("inspect", "loan", "acme", "suspended")])
    world.settle()
    worker.stop()
    with suppress(UnansweredError):  # It stays unread.
        failure = changelog.decode_instance(seen.instance).failure.id
        list(dispatch.send([dispatch.command("skip", "loan", "acme", "suspended", failure=failure)], patience=0))

    mirror = world.spawn("mirror").ready()
    with psycopg.connect(url, autocommit=True) as connection:
        query = (
            "SELECT (SELECT count(*) FROM saga.instances), count(*) FROM saga.history WHERE result = 'dead-lettered'"
        )
        world.until(lambda: connection.execute(query).fetchone() == (9, 3), "the mirror")
    mirror.stop()
    return worker.disk / "archive"


def text(value):
    return None if value is None else base64.b64encode(value).decode()


def write(folder, scratch):
    with Kafka(scratch / "kafka") as kafka, Postgres(scratch / "postgres") as postgres:
        env = {"SAGA_APP_NAME": "archive", "SAGA_POSTGRES_URL": (url := postgres.url())}
        with World(kafka, SimpleNamespace(url=""), scratch, APP, env) as world:
            world.name = "archive"
            disk = live(world, url)
            folder.mkdir(parents=True)
            for topic in OWN_TOPICS:
                world.expect(topic, 1)
                rows = [
                    {
                        "partition": each.message.partition(),
                        "time": each.message.timestamp()[1],
                        "key": text(each.key),
                        "value": text(each.value),
                        "headers": [(name, text(value)) for name, value in headers_of(each.message)],
                    }
                    for each in world.read(topic)
                ]
                (folder / f"{topic}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        dump = [postgres_binaries() / "pg_dump", "--no-owner", "--file", folder / "database.sql", url]
        subprocess.run(dump, check=True)
    with tarfile.open(folder / "store.tar.gz", "w:gz") as archive:
        for file in sorted((disk / "rocksdb").iterdir()):
            if not file.name.startswith("LOG"):
                archive.add(file, f"rocksdb/{file.name}")


if __name__ == "__main__":
    if (target := FOLDER / str(FORMAT)).exists():
        sys.exit(f"{target} exists. A format's files are written once.")
    with tempfile.TemporaryDirectory() as scratch:
        write(target, Path(scratch))
