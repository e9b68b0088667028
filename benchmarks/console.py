"""Times the console's pages, on what `python -m benchmarks.mirror load FOLDER` made."""

import secrets
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from urllib.parse import urlencode
from uuid import UUID

import click
import msgspec
import psycopg
from confluent_kafka import Producer

from benchmarks.bench import Bench, FailedError
from benchmarks.mirror import PROBE
from benchmarks.rig import SAGA, Rig
from processor import clock
from processor.core.history import Entry
from processor.devstack import Postgres
from processor.mirror.hashes import lot, row_id
from processor.stored.manifest import OwnTopics

LIMIT_MS = 200
LETTERS, ENTRIES, REQUESTS = 10_000, 50, 20

# Each with a text that shows that it found what it should.
PAGES = {
    "overview": ("/", "KeyError"),
    "overview of a day": ("/?minutes=1440", "KeyError"),
    "overview of the largest tenant": ("/?tenant=tenant-0", "KeyError"),
    "diagram": ("/sagas", "payment-overdue"),
    "search, all": ("/instances", "tenant-"),
    "search by id": (f"/instances?id={PROBE.id}", PROBE.tenant),
    "search by status": ("/instances?status=suspended", "KeyError"),
    "search by tenant and status": ("/instances?tenant=tenant-7&status=running", "pill running"),
    "search by outcome": ("/instances?outcome=cancelled", "pill completed"),
    "search by age": ("/instances?age=-600", "tenant-"),
    "search by error": ("/instances?error=keyerror", "KeyError"),
    "search by a state that none has": ("/instances?where=amount_cents%3D-1", "No match so far"),
    f"an instance with {ENTRIES} steps": (f"/instance?{urlencode(msgspec.structs.asdict(PROBE))}", "<ins>"),
    "dead letters": ("/dead-letters", "Tick all"),
    "a dead letter": ("/dead-letter?id=0/0", "Replay"),
    "status": ("/status", "Lag by topic"),
    "preview of retrying all": ("/preview?action=retry", "KeyError"),
}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
def main(folder: Path) -> None:
    token = secrets.token_urlsafe()
    with ExitStack() as cleanup:
        postgres, rig = cleanup.enter_context(Postgres(folder)), Rig(Bench(cleanup), "console")
        rig.name, rig.own = rig.app.name, OwnTopics.of(rig.app.name)  # The rows were loaded under that name.
        cleanup.enter_context(rig).provision().start()
        _refuse_records(rig)
        connection = cleanup.enter_context(psycopg.connect(postgres.url(), autocommit=True))
        _write_history(connection, rig.name)
        settings = {"SAGA_POSTGRES_URL": postgres.url(), "SAGA_CONSOLE_TOKEN": token}
        console = rig.launch([SAGA, "console", rig.spec], settings)
        while not console.is_ready():
            time.sleep(0.1)

        def milliseconds(path: str, sign: str) -> float:
            # No mirror runs, so this stands in for one that has caught up.
            connection.execute("UPDATE saga.positions SET current_to = %s", [clock.now() + 1000])
            request = urllib.request.Request(
                f"http://{console.address}{path}", None, {"Authorization": f"Bearer {token}"}
            )
            began = time.perf_counter()
            with urllib.request.urlopen(request, timeout=60) as answer:
                if sign not in answer.read().decode():
                    raise FailedError(f"{path} does not show {sign!r}.")
            return (time.perf_counter() - began) * 1000

        for name, page in PAGES.items():
            first = milliseconds(*page)
            times = [milliseconds(*page) for _ in range(REQUESTS if first < 2 * LIMIT_MS else 3)]
            verdict = "" if max(times) <= LIMIT_MS else f"   over {LIMIT_MS} ms"
            print(f"{name:34} first {first:5.0f}   median {median(times):5.0f}   slowest {max(times):5.0f} ms{verdict}")


def _refuse_records(rig: Rig) -> None:
    producer = Producer({"bootstrap.servers": rig.kafka.bootstrap})
    for number in range(LETTERS):
        producer.produce(rig.topics["orders"], b"not an event", partition=number % rig.homes)
    producer.flush(60)
    while sum(rig.written(rig.own.dead_letters).values()) < LETTERS:
        time.sleep(0.1)


def _write_history(connection: psycopg.Connection, app: str) -> None:
    name, now = msgspec.structs.astuple(PROBE), clock.now()
    key = [lot(app, PROBE.saga, PROBE.tenant), UUID(bytes=row_id(app, *name))]
    connection.execute("DELETE FROM saga.history_rows WHERE lot = %s AND id = %s", key)
    for n in range(1, ENTRIES + 1):
        state = msgspec.Raw(msgspec.json.encode({"order_id": PROBE.id, "payments": n, "amount_cents": 100 * n}))
        entry = Entry(*name, n, now, "event", "payment", str(n), "applied", now, {"amount_cents": 100}, state)
        row = [*key, n, n, now, app, msgspec.json.encode([entry]).decode()]
        connection.execute("INSERT INTO saga.history_rows VALUES (%s, %s, %s, %s, %s, %s, %s)", row)


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.console")
