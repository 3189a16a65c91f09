"""SQLite, through apsw."""

import fcntl
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import apsw
import msgspec

from duecall.errors import Conflict, Unavailable
from duecall.store.drivers.base import Database, Row, Rows, names

_OUTAGES = (
    apsw.BusyError,
    apsw.CantOpenError,
    apsw.CorruptError,
    apsw.FullError,
    apsw.IOError,
    apsw.NotADBError,
    apsw.ReadOnlyError,
    OSError,
)

# `upkeep` checkpoints long before the writer would. The writer's own checkpoint then has little
# left to copy, and is what lets the log start over under a load that never pauses.
_PRAGMAS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA foreign_keys = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 16000;
    PRAGMA journal_size_limit = 80000000;
"""
_WRITER_CACHE = "PRAGMA cache_size = -8000"
"""More is slower, since SQLite walks all of it after a commit that reordered pages."""
_STATEMENTS_KEPT = 512
"""apsw forgets a statement after so many others have run, and counts each row of `executemany`."""
_GROUP = 32
_LOCK_TRIES = 5000


class Sqlite(Database):
    shared = False

    def __init__(self, path: str, create: bool) -> None:
        self.path = Path(path).expanduser().resolve()
        self._create = create
        self._connection: apsw.Connection | None = None
        self._cursor: apsw.Cursor
        self._durable: bool | None = None
        self._log_pages = 0

    def connection(self) -> apsw.Connection:
        if self._connection is None:
            if self._create and not self.path.exists():
                self.path.touch(mode=0o600)
            connection = apsw.Connection(
                str(self.path), apsw.SQLITE_OPEN_READWRITE, statementcachesize=_STATEMENTS_KEPT
            )
            connection.set_busy_handler(_wait_for_lock)
            if not connection.pragma("page_count"):
                connection.pragma("auto_vacuum", "incremental")
            connection.execute(_PRAGMAS).fetchall()
            self._connection, self._cursor, self._durable = connection, connection.cursor(), None
        return self._connection

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._reporting_outages(), self._transaction("BEGIN"):
            yield

    @contextmanager
    def writing(self, locks: Iterable[int] = (), *, durable: bool = True) -> Iterator[None]:
        with self._reporting_outages():
            connection = self.connection()
            if self._durable is None:
                connection.execute(_WRITER_CACHE)
            if durable != self._durable:
                connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                self._durable = durable
            with self._transaction("BEGIN IMMEDIATE"):
                yield

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        connection = self.connection()
        connection.execute(begin)
        try:
            yield
            connection.execute("COMMIT")
        finally:
            if connection.in_transaction:
                connection.execute("ROLLBACK")

    @contextmanager
    def _reporting_outages(self) -> Iterator[None]:
        try:
            yield
        except _OUTAGES as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise Unavailable(f"The database cannot be used: {self.path}: {cause}") from error

    def rows(self, sql: str, *params: object) -> list[Row]:
        bindings: list[Any] = [_as_json(p) if type(p) is list else p for p in params]
        return self._cursor.execute(_dialect(sql), bindings).fetchall()

    def each(self, select: str, params: Rows) -> list[Row]:
        return self._cursor.executemany(_dialect(select), params).fetchall() if params else []

    def insert(self, table: str, columns: str, rows: Rows, on_conflict: str = "") -> None:
        self._in_groups(rows, partial(_insert, table, columns, on_conflict))

    def update(self, table: str, keys: str, columns: str, rows: Rows) -> None:
        self.each(_update(table, keys, columns), rows)

    def delete(self, table: str, keys: str, rows: Rows) -> None:
        self._in_groups(rows, partial(_delete, table, keys))

    def _in_groups(self, rows: Rows, sql_for: Callable[[int], str]) -> None:
        """Many rows to a statement is a third faster. Two sizes keep the statement cache small."""
        whole = len(rows) - len(rows) % _GROUP
        for start in range(0, whole, _GROUP):
            values = tuple(chain.from_iterable(rows[start : start + _GROUP]))
            self._cursor.execute(sql_for(_GROUP), values)
        self.each(sql_for(1), rows[whole:])

    def define(self, script: str) -> None:
        self._cursor.execute(script.replace("/* keyed */", "WITHOUT ROWID")).fetchall()

    def tables(self) -> dict[str, list[str]]:
        listed = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        return {
            table: [name for (name,) in self.rows("SELECT name FROM pragma_table_info(?)", table)]
            for (table,) in self.rows(listed)
        }

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """A POSIX lock belongs to this process alone, so no forked child keeps it after a kill."""
        with self._reporting_outages():
            lock = os.open(f"{self.path}-lock", os.O_CREAT | os.O_RDWR, 0o600)
        try:
            try:
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                raise Conflict(
                    f"Another server is already using {self.path}. "
                    "To run several nodes, use PostgreSQL."
                ) from None
            yield
        finally:
            os.close(lock)

    def upkeep(self) -> float:
        """Copy the log into the database, which needs two syncs, while the writer carries on."""
        with self._reporting_outages(), suppress(apsw.BusyError):
            connection = self.connection()
            ((_, logged, copied),) = self.rows("PRAGMA wal_checkpoint(NOOP)")
            if logged - copied >= 1000:
                connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_PASSIVE)
            busy, self._log_pages = abs(logged - self._log_pages) > 100, logged
            if busy:
                return 0.05
        return 0.25

    def release_space(self) -> None:
        """Free pages are soon used again under steady load, so a few thousand may stay."""
        if self.value("PRAGMA freelist_count") > 5000:
            self.rows("PRAGMA incremental_vacuum(200)")

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None


def _wait_for_lock(tries: int) -> bool:
    """A busy server leaves only short gaps between its transactions, so look often."""
    time.sleep(0.001)
    return tries < _LOCK_TRIES


def _as_json(values: object) -> str:
    return msgspec.json.encode(values).decode()


@lru_cache(maxsize=512)
def _dialect(sql: str) -> str:
    """SQLite compiles a statement anew for each value of a bare parameter after LIMIT."""
    sql = sql.replace(" IN ?", " IN (SELECT value FROM json_each(?))")
    return sql.replace(" LIMIT ?", " LIMIT ? + 0")


def _values(columns: str, count: int) -> str:
    row = f"({', '.join('?' for _ in names(columns))})"
    return f"VALUES {', '.join([row] * count)}"


@lru_cache(maxsize=128)
def _insert(table: str, columns: str, on_conflict: str, count: int) -> str:
    return f"INSERT INTO {table} ({columns}) {_values(columns, count)} {on_conflict}"


@lru_cache(maxsize=128)
def _update(table: str, keys: str, columns: str) -> str:
    pairs = [f"{name} = ?{n}" for n, name in enumerate(names(f"{keys}, {columns}"), 1)]
    split = len(names(keys))
    return f"UPDATE {table} SET {', '.join(pairs[split:])} WHERE {' AND '.join(pairs[:split])}"


@lru_cache(maxsize=128)
def _delete(table: str, keys: str, count: int) -> str:
    given = _values(keys, count)
    wanted = f"= ({given})" if count == 1 else f"IN (SELECT * FROM ({given}))"
    return f"DELETE FROM {table} WHERE ({keys}) {wanted}"
