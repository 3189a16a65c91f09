from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from duecall.errors import Conflict
from duecall.store import migrations, open_database
from duecall.store.drivers import connect
from duecall.store.tables import projects


def tables(location):
    with connect(location) as db, db.reading():
        return db.tables()


def versions(db):
    with db.reading():
        return [n for (n,) in db.rows("SELECT version FROM duecall_format ORDER BY version")]


def test_both_databases_get_the_same_tables_and_columns(sqlite_database, postgres_database):
    for location in (sqlite_database, postgres_database):
        open_database(location).close()
    assert tables(sqlite_database) == tables(postgres_database)
    assert "jobs" in tables(sqlite_database)


def test_an_upgrade_keeps_the_data_and_a_failed_one_changes_nothing(db, database, monkeypatch):
    projects.create_project(db, "kept")
    known, before = migrations.scripts(), tables(database)
    good, bad = "CREATE TABLE later (id BIGINT PRIMARY KEY);", "DROP TABLE missing;"

    monkeypatch.setattr(migrations, "scripts", lambda: [*known, good, bad])
    with pytest.raises(Exception, match="missing"):
        open_database(database)
    assert tables(database) == before

    monkeypatch.setattr(migrations, "scripts", lambda: [*known, good])
    open_database(database).close()
    assert tables(database) == before | {"later": ["id"]}
    assert versions(db) == list(range(1, len(known) + 2))
    with db.reading():
        assert projects.named(db, "kept")


REWRITE = """
from msgspec import msgpack

def upgrade(db):
    rows = db.rows("SELECT id, value FROM later")
    wrapped = [(id, msgpack.encode({"tags": msgpack.decode(value)})) for id, value in rows]
    db.update("later", "id", "value", wrapped)
"""


def test_a_python_step_rewrites_a_value_in_its_turn_and_in_the_one_transaction(
    db, database, database_kind, tmp_path, monkeypatch
):
    known, find = migrations.scripts(), migrations.scripts
    folder = tmp_path / f"steps_for_{database_kind}"
    folder.mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(migrations, "scripts", lambda: known + find(folder.name))
    (folder / "__init__.py").touch()
    (folder / "0100_table.sql").write_text(
        "CREATE TABLE later (id BIGINT PRIMARY KEY, value BYTEA)"
    )
    open_database(database).close()
    with db.writing():
        db.insert("later", "id, value", [(1, msgspec.msgpack.encode(["é"]))])

    (folder / "0101_rewrite.py").write_text(REWRITE)
    (folder / "0105_rename.sql").write_text("DROP TABLE missing")
    with pytest.raises(Exception, match="missing"):
        open_database(database)
    (folder / "0105_rename.sql").write_text("ALTER TABLE later RENAME COLUMN value TO fields")
    for _ in range(2):
        with open_database(database) as opened, opened.reading():
            stored = opened.value("SELECT fields FROM later")
        assert msgspec.msgpack.decode(stored) == {"tags": ["é"]}


def test_programs_that_start_together_migrate_once(database):
    with ThreadPoolExecutor(4) as pool:
        opened = list(pool.map(open_database, [database] * 4))
    for db in opened:
        with db:
            assert versions(db) == list(range(1, len(migrations.scripts()) + 1))


def test_a_newer_format_is_refused(db, database):
    with db.writing():
        db.rows("INSERT INTO duecall_format (version) VALUES (?)", 999)
    with pytest.raises(Conflict, match=r"format 999.*Upgrade duecall"):
        open_database(database)


def test_another_programs_database_is_refused_and_left_alone(database):
    with connect(database, create=True) as db, db.writing():
        db.define("CREATE TABLE invoices (id BIGINT PRIMARY KEY)")
    with pytest.raises(Conflict, match="invoices"):
        open_database(database)
    assert tables(database) == {"invoices": ["id"]}
