"""Migrations, escaping, and what a wrong SAGA_POSTGRES_URL is told."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from processor.devstack import Postgres, free_port
from processor.mirror.database import PostgresRefusalError, PostgresTroubleError
from processor.mirror.escaping import escape, escape_json, unescape, unescape_json
from processor.mirror.hashes import lot, row_id
from processor.mirror.migrations import migrate
from tests.security.certificates import Authority

TEXTS = st.lists(st.sampled_from(["\0", "␀", "\\", "u", "0000", "2400", '"', "é", "😀", "\udc00", "d800"])).map("".join)


def test_many_processes_migrate_at_once_and_each_file_runs_once(database):
    with ThreadPoolExecutor(6) as pool:
        applied = sorted(pool.map(migrate, [database] * 6))
    assert applied[:5] == [[]] * 5
    assert applied[5] == sorted(applied[5]) != []


def test_a_database_that_cannot_hold_every_id_is_refused(postgres):
    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        connection.execute("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    with pytest.raises(PostgresRefusalError, match="ENCODING 'UTF8'"):
        migrate(postgres.url("latin"))


@given(TEXTS, st.booleans())
def test_escaping_is_reversible_and_the_same_in_json(text, ascii_only):
    assert unescape(escape(text)) == text
    assert b"\0" not in escape(text).encode()
    stored = escape_json(json.dumps({text: text}, ensure_ascii=ascii_only).encode(errors="backslashreplace"))
    assert json.loads(stored) == {escape(text): escape(text)}
    assert json.loads(unescape_json(stored)) == {text: text}


def test_the_keys_of_rows_never_change_and_keep_their_parts_apart():
    assert (row_id("app", "saga", "acme", "42").hex(), lot("app", "saga", "running")) == (
        "1217cb28c04faf69406d55591bf9b171",
        1333218025959206705,
    )
    assert row_id("app", "saga", "a:b", "c") != row_id("app", "saga", "a", "b:c")


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A server that wants a password, and the certificates of its own authority and of another."""
    folder = tmp_path_factory.mktemp("guarded")
    ours, other = Authority(folder, "ours"), Authority(folder, "other")
    with Postgres(folder / "postgres") as server:
        with psycopg.connect(server.url(), autocommit=True) as connection:
            connection.execute("CREATE USER me SUPERUSER PASSWORD 'hunter2'; CREATE USER guest PASSWORD 'hunter2'")
        server.stop()
        (pem := server.data / "server.pem").write_bytes(ours.issue("server").read_bytes())
        pem.chmod(0o600)
        os.chown(pem, server.data.stat().st_uid, -1)
        (server.data / "pg_hba.conf").write_text("host all all 127.0.0.1/32 scram-sha-256\n")
        (server.data / "postgresql.auto.conf").write_text(
            "ssl=on\nssl_cert_file='server.pem'\nssl_key_file='server.pem'\n"
        )
        server.start()
        yield {"at": f"127.0.0.1:{server.port}", "ours": ours.path, "other": other.path, "closed": free_port()}


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("postgresql://me:hunter3@{at}/postgres", "Check the user and password"),
        ("postgresql://me:hunter2@{at}/absent", "Create the database"),
        ("postgresql://guest:hunter2@{at}/template1", "Grant the user"),
        ("postgresql://me:hunter2@{at}/postgres?sslmode=verify-full&sslrootcert={other}", "Check sslmode"),
        ("postgresql://me:hunter2@127.0.0.1:{closed}/postgres", "Check that it is up"),
        ("postgresql://me:x@hunter2@{at}/postgres", "percent-encoded"),
        ("postgresql://me:hunter2/x@{at}/postgres", "percent-encoded"),
        ("postgresql://me:hunter2%@{at}/postgres", "percent-encoded"),
        ("jdbc:postgresql://{at}/postgres?password=hunter2", "Write postgresql://"),
    ],
)
def test_a_wrong_url_gets_one_line_with_no_password(guarded, url, message):
    with pytest.raises(PostgresTroubleError, match=message) as raised:
        migrate(url.format(**guarded))
    assert not any(text in str(raised.value) for text in ("hunter", "\n"))


def test_the_right_password_and_certificate_get_in(guarded):
    assert migrate("postgresql://me:hunter2@{at}/postgres?sslmode=verify-full&sslrootcert={ours}".format(**guarded))
