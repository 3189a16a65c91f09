"""`duecall copy`."""

import os
import pty
import subprocess
import tracemalloc
from collections import Counter
from contextlib import suppress

import pytest

from duecall.errors import InternalError
from duecall.store import open_database
from duecall.store.copies.transfer import copy_database
from duecall.store.drivers import connect
from duecall.store.tables.projects import create_project
from tests.harness import Reply, Server, ok, run_duecall
from tests.harness.server import DUECALL


def copy(origin, destination):
    return run_duecall("copy", "--from", origin, "--to", destination)


def failure(origin, destination):
    result = copy(origin, destination)
    assert result.returncode != 0
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def contents(database):
    """The rows of each table that has any."""
    with connect(database) as db, db.reading():
        found = {table: Counter(db.rows(f"SELECT * FROM {table}")) for table in db.tables()}
    return {table: rows for table, rows in found.items() if rows and table != "duecall_format"}


def with_project(database, name="one"):
    with open_database(database) as db:
        create_project(db, name)
    return database


def define(database, script):
    with open_database(database) as db, db.writing():
        db.define(script)


def ignore(*_):
    """Takes the progress."""


def test_everything_moves_and_work_carries_on(sqlite_database, postgres_database, tmp_path, target):
    body = bytes(range(256)) * 300
    with Server(sqlite_database) as old:
        api = old.api()
        api.set_tag_policy("held", paused=True)
        ok(api.post("/project/signing-secrets"))
        options = {"body": body, "tags": "held", "title": 'é "\\ 🙂', "idempotency_key": "once"}
        held = api.add(target.url("/held"), **options)
        api.declare([{"customKey": "k", "url": target.url(), "scheduledAt": "cron(@yearly)"}])
        api.wait_for(api.add(target.script("/dead", Reply(404, body=b"\0\xff"))), "dead")
        in_flight = api.add(target.script("/in-flight", Reply(hang=True), 200))
        target.first("/in-flight")
        history = api.executions(executionStatus="failed"), api.generators()

    result = copy(sqlite_database, postgres_database)

    rows = contents(sqlite_database)
    count = sum(table.total() for table in rows.values())
    assert (result.stdout, result.stderr) == (f"Copied and verified {count} rows.\n", "")
    assert contents(postgres_database) == rows
    assert copy(postgres_database, tmp_path / "back.db").returncode == 0
    assert contents(str(tmp_path / "back.db")) == rows

    with Server(postgres_database, "--rescue-seconds", 2) as new:
        api = new.api(old.api_key)
        assert (api.executions(httpStatus=404), api.generators()) == history
        assert api.add(target.url("/held"), **options) == held
        api.set_tag_policy("held", paused=False)
        api.wait_for(in_flight, "completed")
        api.wait_for(held, "completed")
        assert [request.body for request in target.requests("/held")] == [body]


def test_tables_of_later_migrations_go_in_the_order_of_their_keys(
    sqlite_database, postgres_database
):
    for database in (sqlite_database, postgres_database):
        define(
            database,
            """
            CREATE TABLE a_child (id BIGINT PRIMARY KEY);
            CREATE TABLE z_parent (id BIGINT PRIMARY KEY);
            ALTER TABLE a_child ADD COLUMN parent BIGINT REFERENCES z_parent (id);
            """,
        )
    define(sqlite_database, "INSERT INTO z_parent VALUES (1); INSERT INTO a_child VALUES (2, 1)")
    assert copy_database(sqlite_database, postgres_database, ignore) == 2
    assert contents(postgres_database) == {"z_parent": {(1,): 1}, "a_child": {(2, 1): 1}}


def test_memory_stays_flat(sqlite_database, postgres_database):
    define(
        sqlite_database,
        """
        WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT 5000)
        INSERT INTO first_replies SELECT 'key ' || n, 1, 0, x'00', 200, zeroblob(10000) FROM numbers
        """,
    )
    tracemalloc.start()
    try:
        assert copy_database(sqlite_database, postgres_database, ignore) == 5000
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 20_000_000  # Of 50 MB.


def test_rows_that_arrive_altered_undo_the_whole_copy(sqlite_database, postgres_database):
    define(
        postgres_database,
        """
        CREATE FUNCTION alter_row() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN NEW.name = upper(NEW.name); RETURN NEW; END';
        CREATE TRIGGER alter_row BEFORE INSERT ON api_keys FOR EACH ROW EXECUTE FUNCTION alter_row()
        """,
    )
    line = failure(with_project(sqlite_database), postgres_database)
    assert "api_keys read back differently" in line
    assert contents(postgres_database) == {}

    define(postgres_database, "DROP TRIGGER alter_row ON api_keys")
    assert copy(sqlite_database, postgres_database).returncode == 0


def test_a_row_that_is_refused_undoes_the_whole_copy(sqlite_database, postgres_database):
    define(with_project(sqlite_database), "UPDATE api_keys SET name = char(0)")
    with pytest.raises(InternalError, match="Nothing was copied, because api_keys failed"):
        copy_database(sqlite_database, postgres_database, ignore)
    assert contents(postgres_database) == {}


def test_a_target_that_is_not_empty_is_left_alone(database, tmp_path):
    before = contents(with_project(database, "precious"))
    assert "not empty" in failure(with_project(str(tmp_path / "source.db")), database)
    assert "not empty" in failure(database, database)
    assert contents(database) == before


def test_a_source_that_a_server_is_using_is_refused(database, tmp_path):
    with Server(database):
        assert "A server is using the database to copy from" in failure(database, tmp_path / "new")


def test_a_source_that_is_missing_or_empty_is_named(tmp_path, postgres_database):
    assert "missing.db" in failure(tmp_path / "missing.db", postgres_database)
    assert "not one of duecall's" in failure(postgres_database, tmp_path / "new.db")
    assert list(tmp_path.iterdir()) == []


def test_a_terminal_gets_a_progress_bar(sqlite_database, tmp_path):
    ours, theirs = pty.openpty()
    command = [*DUECALL, "copy", "--from", with_project(sqlite_database), "--to", tmp_path / "new"]
    shown = b""
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while part := terminal.read(4096):
                shown += part
    assert process.returncode == 0
    assert b"Verifying" in shown
    assert b"100%" in shown
