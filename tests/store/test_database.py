"""The `Database` interface means the same on both drivers."""

from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from duecall.errors import Conflict, Unavailable
from duecall.store.drivers import connect

COLUMNS = "name, number, note, data"
ODD_TEXT = [
    *(
        "",
        " ",
        "NULL",
        "null",
        "true",
        "?",
        "$1",
        " IN ?",
        "%s",
        "'; --",
        '"',
        "\\",
        '\\"',
        "{a,b}",
    ),
    *("\n\t", "007", "1e3", "é", "e\u0301", "Z", "z", "日本語", "\uffff", "\U0001f600", "x" * 2000),
]


@pytest.fixture
def db(database):
    with connect(database, create=True) as db:
        with db.writing():
            db.define("""
                CREATE TABLE things (
                    name TEXT NOT NULL, number BIGINT NOT NULL, note TEXT, data BYTEA,
                    PRIMARY KEY (name, number)
                ) /* keyed */ /* busy */;
            """)
        yield db


def store(db, rows):
    with db.writing():
        db.insert("things", COLUMNS, rows)


def stored(db):
    with db.reading():
        return db.rows(f"SELECT {COLUMNS} FROM things ORDER BY name, number")


def test_an_update_of_what_changed_stores_what_a_plain_one_would(db):
    rows, random = [(f"row {n}", n, None, b"") for n in range(3)], Random(12)
    store(db, rows)
    for _ in range(50):
        known = random.randrange(2, 5)
        before = [row[:known] for row in rows]
        rows = [(*row[:2], random.choice([None, "a"]), random.choice([b"", b"b"])) for row in rows]
        with db.writing():
            db.update_changed("things", "name, number", "note, data", before, rows)
        assert stored(db) == rows


def test_odd_text_is_kept_found_and_sorted_by_code_point(db):
    rows = [(text, 1, text, None) for text in ODD_TEXT]
    store(db, rows)
    assert stored(db) == sorted(rows)
    with db.reading():
        for text in ODD_TEXT:
            assert db.value("SELECT note FROM things WHERE name = ?", text) == text
            assert db.rows("SELECT note FROM things WHERE name IN ?", [text, "other"]) == [(text,)]
        wanted = [(text, 1) for text in ODD_TEXT]
        found = db.each("SELECT name, number FROM things WHERE name = ? AND number = ?", wanted)
    assert sorted(found) == sorted(wanted)


def test_any_bytes_and_the_widest_integers_are_kept(db):
    blobs = [None, b"", b"\0", b"\\x00", bytes(range(256)), b"\0\xff" * 500_000]
    numbers = [-(2**63), -1, 0, 2**31, 2**53 + 1, 2**63 - 1]
    rows = [("a", number, None, blob) for number, blob in zip(numbers, blobs, strict=True)]
    store(db, rows)
    assert stored(db) == rows
    with db.reading():
        for _, number, _, blob in rows:
            assert db.rows("SELECT data FROM things WHERE number IN ?", [number]) == [(blob,)]


def test_many_rows_are_inserted_updated_upserted_and_deleted(db):
    expected = {}
    for count in (0, 1, 31, 32, 33, 20_001):
        name = f"of {count}"
        with db.writing():
            db.insert("things", COLUMNS, [(name, n, "new", b"") for n in range(count)])
            db.update(
                "things", "name, number", "note", [(name, n, None) for n in range(0, count, 2)]
            )
            upserts = [(name, n, "upserted", b"u") for n in range(count // 2, count + count // 2)]
            db.upsert("things", "name, number", "note, data", upserts)
            db.delete("things", "name, number", [(name, n) for n in range(0, 2 * count, 3)])
        rows = {n: (name, n, "new" if n % 2 else None, b"") for n in range(count)}
        rows |= {row[1]: row for row in upserts}
        expected |= {(name, n): row for n, row in rows.items() if n % 3}
    assert stored(db) == sorted(expected.values())


def test_an_empty_list_matches_nothing(db):
    store(db, [("a", 1, None, None)])
    with db.writing():
        assert db.rows("SELECT 1 FROM things WHERE name IN ?", []) == []
        assert db.rows("DELETE FROM things WHERE number IN ? RETURNING 1", []) == []
        assert db.each("SELECT 1 FROM things WHERE name = ?", []) == []
        assert db.value("SELECT count(*) FROM things") == 1


@pytest.mark.parametrize("error", [Conflict("refused"), ZeroDivisionError()])
def test_an_exception_rolls_back_and_leaves_the_connection_usable(db, error):
    for name in "ab":
        with pytest.raises(type(error)), db.writing():
            db.insert("things", COLUMNS, [(name, 1, None, None)])
            raise error
        store(db, [(name, 2, None, None)])
    assert [row[:2] for row in stored(db)] == [("a", 2), ("b", 2)]


def test_a_failed_statement_rolls_back_and_is_no_outage(db):
    store(db, [("a", 1, None, None)])
    with pytest.raises(Exception, match=r"(?i)unique") as raised, db.writing():
        db.insert("things", COLUMNS, [("b", 1, None, None)])
        db.insert("things", COLUMNS, [("a", 1, None, None)])
    assert not isinstance(raised.value, Unavailable)
    assert stored(db) == [("a", 1, None, None)]


def test_a_reader_sees_one_snapshot_and_does_not_block_the_writer(db, database):
    with connect(database) as reader:
        with reader.reading():
            assert reader.value("SELECT count(*) FROM things") == 0
            store(db, [("a", 1, None, None)])
            assert reader.value("SELECT count(*) FROM things") == 0
        assert len(stored(reader)) == 1


def test_writers_of_one_project_take_turns(db, database):
    store(db, [("a", 1, "0", None)])

    def count_up(locks):
        with connect(database) as own:
            for _ in range(30):
                with own.writing(locks):
                    note = own.value("SELECT note FROM things")
                    own.rows("UPDATE things SET note = ?", str(int(note) + 1))

    with ThreadPoolExecutor() as pool:
        list(pool.map(count_up, [[7, 8], [8, 7], [7]]))
    assert stored(db) == [("a", 1, "90", None)]


@pytest.mark.parametrize(
    "condition",
    [
        "name NOT IN ?",
        "name not  in ?",
        "name in ?",
        "name IN\n?",
        "name = '?'",
        "name = 'it''s ?'",
        "name = ? -- why?",
        "name = ?1",
    ],
)
def test_sql_that_cannot_be_translated_is_refused(db, condition):
    select = f"SELECT 1 FROM things WHERE {condition}"
    with pytest.raises(ValueError, match="cannot be translated"), db.reading():
        db.rows(select, ["a"])
    with pytest.raises(ValueError, match="cannot be translated"), db.reading():
        db.each(select, [("a",), ("b",)])
