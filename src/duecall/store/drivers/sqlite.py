"""SQLite, through apsw."""

import fcntl
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import apsw
import msgspec

from duecall.errors import Conflict, Unavailable
from duecall.store.drivers.base import Database, Row, Rows, names, require_portable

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
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 16000;
    PRAGMA journal_size_limit = 80000000;
"""
_WRITER_CACHE = "PRAGMA cache_size = -8000"
"""The writer's page cache. A larger one is slower, as SQLite walks it after some commits."""
_STATEMENTS_KEPT = 512
"""The size of apsw's statement cache, in which each row of `executemany` counts as a use."""
_GROUP_SIZES = (32, 8)
_LOCK_TRIES = 5000
_LOCK_PAUSE_SECONDS = 0.001


class Sqlite(Database):
    """A connection to a SQLite file, which one server has to itself."""

    shared = False

    def __init__(self, path: str, create: bool) -> None:
        self.path = Path(path).expanduser().resolve()
        self._create = create
        self._connection: apsw.Connection | None = None
        self._cursor: apsw.Cursor
        self._durable: bool | None = None
        self._erasures_seen = self._erasures_cleared = 0

    def connection(self) -> apsw.Connection:
        if self._connection is None:
            if self._create and not self.path.exists():
                self.path.touch(mode=0o600)
            connection = apsw.Connection(
                str(self.path), apsw.SQLITE_OPEN_READWRITE, statementcachesize=_STATEMENTS_KEPT
            )
            connection.set_busy_handler(_wait_for_lock)
            _configure(connection)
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
        require_portable(select, lists=False)
        return self._for_each(_dialect(select), params)

    def _for_each(self, sql: str, params: Rows) -> list[Row]:
        return self._cursor.executemany(sql, params).fetchall() if params else []

    def insert(self, table: str, columns: str, rows: Rows, on_conflict: str = "") -> None:
        if rows:
            self._in_groups(rows, partial(_insert, table, columns, on_conflict))

    def update(self, table: str, keys: str, columns: str, rows: Rows) -> None:
        self._for_each(_update(table, keys, columns), rows)

    def delete(self, table: str, keys: str, rows: Rows) -> None:
        self._in_groups(rows, partial(_delete, table, keys))

    def _in_groups(self, rows: Rows, sql_for: Callable[[int], str]) -> None:
        """Runs a statement for whole groups of rows, then for each of the rest.

        Many rows to a statement is a third faster, and few sizes keep the statement cache small.
        """
        done = 0
        for size in _GROUP_SIZES:
            while len(rows) - done >= size:
                values = tuple(chain.from_iterable(rows[done : done + size]))
                self._cursor.execute(sql_for(size), values)
                done += size
        if done < len(rows):
            self._for_each(sql_for(1), rows[done:])

    def define(self, script: str) -> None:
        self._cursor.execute(script.replace("/* keyed */", "WITHOUT ROWID")).fetchall()

    def tables(self) -> dict[str, list[str]]:
        listed = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        return {
            table: [name for (name,) in self.rows("SELECT name FROM pragma_table_info(?)", table)]
            for (table,) in self.rows(listed)
        }

    def revocations(self, tables: list[str]) -> list[str]:
        """Returns none, because SQLite has no roles: the file's mode keeps others out."""
        return []

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Holds a POSIX lock on a file beside the database, which no forked child inherits."""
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
        """Keeps the log short, and free of erased rows, while the writer goes on."""
        with self._reporting_outages(), suppress(apsw.BusyError):
            self.connection()
            ((_, logged, copied),) = self.rows("PRAGMA wal_checkpoint(NOOP)")
            if logged - copied >= 1000:
                self._copy_log()
            if self._clear_log_after_erasures(logged):
                return 0.01
        return 0.05

    def _copy_log(self) -> None:
        """Copies the log into the database and syncs that, without holding up the writer.

        SQLite syncs the database only after copying the very last page. Under a steady load that
        happens with the writer locked out, which would then wait for all that was copied here.
        """
        self.connection().wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_PASSIVE)
        os.fsync(_lasting_descriptor(self.path))

    def note_erasure(self) -> None:
        """Counts the erasure in the file's header, which `upkeep` watches."""
        self.connection().pragma("user_version", self.value("PRAGMA user_version") % 2**30 + 1)

    def _clear_log_after_erasures(self, logged_pages: int) -> bool:
        """Empties the log, which still holds erased rows. Returns whether erasing is going on.

        That locks the writer out while the file is synced, which takes long after many scattered
        pages. So it is done often during an erasure, and it waits only briefly for readers. If it
        raises `BusyError`, the next `upkeep` tries again.
        """
        erasures, seen = self.value("PRAGMA user_version"), self._erasures_seen
        self._erasures_seen = erasures
        if erasures != self._erasures_cleared and (erasures == seen or logged_pages >= 1000):
            self._copy_log()
            connection = self.connection()
            connection.set_busy_handler(partial(_wait_for_lock, most_tries=10))
            try:
                connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
            finally:
                connection.set_busy_handler(_wait_for_lock)
            self._erasures_cleared = erasures
        return bool(erasures != seen)

    def release_space(self) -> None:
        """Frees some pages. A few thousand stay, since steady load soon uses them again."""
        if self.value("PRAGMA freelist_count") > 5000:
            self.rows("PRAGMA incremental_vacuum(200)")

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None


def _configure(connection: apsw.Connection) -> None:
    """Sets the pragmas, and waits for another program that is setting up the same file.

    The switch to WAL turns a read lock into a write lock. SQLite never calls the busy handler for
    that, since two programs could wait for each other, so the switch is tried again here.
    """
    deadline = time.monotonic() + _LOCK_TRIES * _LOCK_PAUSE_SECONDS
    while True:
        try:
            if not connection.pragma("page_count"):
                connection.pragma("auto_vacuum", "incremental")
            connection.execute(_PRAGMAS).fetchall()
            return
        except apsw.BusyError:
            if time.monotonic() > deadline:
                raise
            time.sleep(_LOCK_PAUSE_SECONDS)


@cache
def _lasting_descriptor(path: Path) -> int:
    """Returns a file descriptor that is never closed, since that would drop SQLite's locks."""
    return os.open(path, os.O_RDWR)


def _wait_for_lock(tries: int, most_tries: int = _LOCK_TRIES) -> bool:
    """Pauses, and returns whether to try again. A busy server leaves only short gaps."""
    time.sleep(_LOCK_PAUSE_SECONDS)
    return tries < most_tries


def _as_json(values: object) -> str:
    return msgspec.json.encode(values).decode()


@lru_cache(maxsize=512)
def _dialect(sql: str) -> str:
    """Returns the statement in SQLite's dialect.

    LIMIT gets `+ 0` because SQLite compiles a statement anew for each value of a bare parameter.
    """
    require_portable(sql)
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
