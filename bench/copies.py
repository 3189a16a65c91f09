"""Making a big history out of a small one, in SQL. This alone knows the store's tables.

The rows that a real server wrote are copied back through time, so ids still grow with time. Jobs
that wait are moved forward by as much, so the first job of each lane stays its first. Wherever
a URL or a custom key holds `MARK`, a copy holds its own number instead.
"""

from contextlib import closing, suppress

import apsw
import psycopg

from duecall.domain.ids import first_id_at
from duecall.store.tables import tallies
from tests.harness import eventually

MARK = "COPYNO"

_KEY = f"replace(custom_key, '{MARK}', label)"
_CHANGES = {
    "jobs": {
        "id": "id - older",
        "created_at": "created_at - back",
        "finished_at": "finished_at - back",
        "due_at": "due_at + CASE WHEN finished_at IS NULL THEN ahead ELSE -back END",
        "scheduled_at": "scheduled_at + CASE WHEN status = 'registered' THEN ahead ELSE -back END",
        "custom_key": _KEY,
    },
    "job_tags": {"id": "id - older"},
    "queue": {"job_id": "job_id - older", "due_at": "due_at + ahead"},
    "executions": {
        "id": "id - older",
        "job_id": "job_id - older",
        "scheduled_at": "scheduled_at - back",
        "started_at": "started_at - back",
        "finished_at": "finished_at - back",
        "dead_at": "dead_at - back",
        "next_attempt_at": (
            "next_attempt_at + CASE WHEN job_status = 'retrying' THEN ahead ELSE -back END"
        ),
        "custom_key": _KEY,
    },
    "execution_tags": {"id": "id - older"},
}
_IN_SQLITE = f"CAST(replace(definition, '{MARK}', label) AS BLOB)"
_IN_POSTGRES = f"decode(replace(encode(definition, 'escape'), '{MARK}', label), 'escape')"


def multiply(database, copies, span_ms):
    """While no server runs and nothing is due: turn each job into `copies`, over that long."""
    if "://" in database:
        with psycopg.connect(database, autocommit=True) as db:
            db.execute("SET synchronous_commit = off; SET work_mem = '256MB'")
            db.execute("SET search_path = duecall, public")
            _multiply(db, copies, span_ms, _IN_POSTGRES)
            db.execute("VACUUM ANALYZE")
            db.execute("CHECKPOINT")
    else:
        with closing(apsw.Connection(database)) as db:
            eventually(lambda: _drop_journal(db), "the killed server's processes to let go")
            db.pragma("cache_size", -500_000)
            _multiply(db, copies, span_ms, _IN_SQLITE)
            db.pragma("journal_mode", "wal")


def _drop_journal(db):
    """Turns the journal off, and returns whether it could: no other process may have the file."""
    with suppress(apsw.BusyError):
        return db.pragma("journal_mode", "off") == "off"
    return False


def _multiply(db, copies, span_ms, definition):
    # Whole minutes keep the tallies exact, and keep the ids of two copies apart.
    stride = max(span_ms // copies // tallies.MINUTE_MS, 1) * tallies.MINUTE_MS
    rows = []
    for number in range(copies):
        back = (copies - 1 - number) * stride
        rows.append(f"('{number:0{len(MARK)}}', {back}, {first_id_at(back)}, {number * stride})")
    db.execute("BEGIN")
    db.execute("CREATE TEMP TABLE copies (label TEXT, back BIGINT, older BIGINT, ahead BIGINT)")
    db.execute(f"INSERT INTO copies VALUES {', '.join(rows)}")
    for table, changes in _CHANGES.items():
        _copy(db, table, {"definition": definition, **changes})
    _recount(db, copies)
    db.execute("COMMIT")


def _copy(db, table, changes):
    # apsw describes only a query that has a row, so the join makes sure of one.
    cursor = db.execute(f"SELECT t.* FROM copies LEFT JOIN {table} t ON FALSE LIMIT 1")
    values = ", ".join(changes.get(column[0], column[0]) for column in cursor.description)
    cursor.fetchall()
    db.execute(f"CREATE TEMP TABLE seed_{table} AS SELECT * FROM {table} ORDER BY 1, 2, 3")
    db.execute(f"DELETE FROM {table}")
    db.execute(f"INSERT INTO {table} SELECT {values} FROM copies CROSS JOIN seed_{table}")


def _recount(db, copies):
    minute, hour = tallies.MINUTE_MS, tallies.HOUR_MS
    db.execute("CREATE TEMP TABLE seed_tallies AS SELECT * FROM tallies WHERE bucket > 0")
    db.execute("DELETE FROM tallies WHERE bucket > 0")
    db.execute(f"UPDATE tallies SET count = count * {copies}")
    for kind, width in (
        (tallies.OUTCOME, minute),
        (tallies.LATENESS, minute),
        (tallies.FAILING, hour),
    ):
        db.execute(f"""
            INSERT INTO tallies
            SELECT project_id, kind, (bucket - back) / {width} * {width}, name, sum(count)
            FROM copies CROSS JOIN seed_tallies WHERE kind = '{kind}' GROUP BY 1, 2, 3, 4
        """)
    db.execute(f"""
        INSERT INTO tallies
        SELECT project_id, '{tallies.DUE}', due_at / {hour} * {hour}, '', count(*)
        FROM queue GROUP BY 1, 3
    """)
