"""`duecall backup`."""

import resource
import sqlite3
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from duecall.store import open_database
from tests.harness import Server, eventually, run_duecall


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups"


@pytest.fixture
def idle(sqlite_database):
    open_database(sqlite_database).close()
    return sqlite_database


def failure(file, database, **options):
    result = run_duecall("backup", file, "--database", database, **options)
    assert result.returncode != 0
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def test_a_backup_under_load_is_whole_private_and_can_be_served(sqlite_database, folder, target):
    file, stop, calls = folder / "it's ünique?.db", threading.Event(), []

    def keep_writing(api):
        while not stop.is_set():
            calls.append(api.bulk(upserts=[{"url": target.url(), "scheduledAt": "2100-01-01"}] * 7))

    with Server(sqlite_database) as server, ThreadPoolExecutor() as pool:
        api = server.api()
        api.set_tag_policy("held", paused=True)
        held = api.add(target.url("/held"), body=b"\0\xff", tags="held")
        writer = pool.submit(keep_writing, server.api())
        try:
            before = eventually(lambda: len(calls))
            result = run_duecall("backup", file, "--database", sqlite_database)
        finally:
            stop.set()
        writer.result()

    assert result.returncode == 0, result.stderr
    assert list(folder.iterdir()) == [file]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    with closing(sqlite3.connect(file)) as copy:
        assert copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        [(jobs, queued)] = copy.execute("SELECT count(*), (SELECT count(*) FROM queue) FROM jobs")
        assert copy.execute("PRAGMA auto_vacuum").fetchall() == [(2,)]
    assert jobs == queued > 7 * before
    assert jobs % 7 == 1
    with Server(file) as restored:
        api = restored.api(server.api_key)
        api.set_tag_policy("held", paused=False)
        api.wait_for(held, "completed")
        assert target.first("/held").body == b"\0\xff"


@pytest.mark.parametrize("name", ["copy.db", "copy.db-wal"])
def test_nothing_is_overwritten(idle, folder, name):
    (folder / name).write_text("precious")
    assert f"{name} already exists" in failure(folder / "copy.db", idle)
    assert [path.read_text() for path in folder.iterdir()] == ["precious"]


def test_a_backup_that_runs_out_of_room_leaves_no_file(idle, folder):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (65_536, 65_536))

    assert "backup failed" in failure(folder / "copy.db", idle, preexec_fn=limit)
    assert list(folder.iterdir()) == []


def test_a_database_of_another_version_is_backed_up_as_it_is(idle, folder):
    with open_database(idle) as db, db.writing():
        db.rows("INSERT INTO duecall_format (version) VALUES (999)")
    assert run_duecall("backup", folder / "copy.db", "--database", idle).returncode == 0


def test_each_mistake_is_named(idle, folder, tmp_path):
    file, missing, notes = folder / "copy.db", tmp_path / "missing.db", tmp_path / "notes.txt"
    notes.write_text("Not a database.\n" * 100)
    assert str(missing) in failure(file, missing)
    assert "not a database" in failure(file, notes)
    assert "pg_dump" in failure(file, "postgresql://127.0.0.1/duecall")
    assert "No such file or directory" in failure(folder / "nowhere" / "copy.db", idle)
    assert not Path(missing).exists()
    assert list(folder.iterdir()) == []
