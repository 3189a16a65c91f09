"""A second connection to a SQLite file, which holds the write lock as briefly as it can."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from functools import partial

from duecall.store.drivers.base import Row, Rows
from duecall.store.drivers.sqlite import Sqlite

_Step = Callable[[], object]

_WRITTEN_TABLE = re.compile(r"\s*(?:INSERT INTO|UPDATE|DELETE FROM) (\w+)")
_DEPENDENT_TABLES = """
    SELECT s.name FROM sqlite_schema s, pragma_foreign_key_list(s.name) key
    WHERE s.type = 'table' AND key.[table] = ?
"""


class LateLockingSqlite(Sqlite):
    """Its transactions read a snapshot, and put their writes off.

    They take the file's one lock and make the writes at their end, or sooner if a query has to see
    them. `require_rows` is checked then, since other rows may have changed after the snapshot.
    """

    locks_late = True

    def __init__(self, first: Sqlite) -> None:
        super().__init__(str(first.path), create=False)
        self.turn_to_write = first.turn_to_write
        self._put_off: list[_Step] | None = None
        """The writes and checks that wait for the lock. None once it is taken."""
        self._changed_tables: set[str] = set()
        """The tables that those writes may change, directly or through a foreign key."""

    @contextmanager
    def writing(self, locks: Iterable[int] = (), *, durable: bool = True) -> Iterator[None]:
        self._with_lock = super().writing(locks, durable=durable)
        with ExitStack() as self._open:
            self._open.enter_context(self.reading())
            self._put_off, self._changed_tables = [], set()
            try:
                yield
                self._take_lock()
            finally:
                self._put_off = None

    def require_rows(self, select: str, params: Rows) -> None:
        self._do_with_lock(partial(super().require_rows, select, params))

    def rows(self, sql: str, *params: object) -> list[Row]:
        if (written := _WRITTEN_TABLE.match(sql)) and "RETURNING" not in sql:
            self._write(written[1], partial(super().rows, sql, *map(copy, params)))
            return []
        self._lock_if_needed_for(sql)
        return super().rows(sql, *params)

    def each(self, select: str, params: Rows) -> list[Row]:
        if params:
            self._lock_if_needed_for(select)
        return super().each(select, params)

    def insert(self, table: str, columns: str, rows: Rows, on_conflict: str = "") -> None:
        if rows:
            self._write(table, partial(super().insert, table, columns, list(rows), on_conflict))

    def update(self, table: str, keys: str, columns: str, rows: Rows) -> None:
        if rows:
            self._write(table, partial(super().update, table, keys, columns, list(rows)))

    def delete(self, table: str, keys: str, rows: Rows) -> None:
        if rows:
            self._write(table, partial(super().delete, table, keys, list(rows)))

    def note_erasure(self) -> None:
        self._take_lock()
        super().note_erasure()

    def _write(self, table: str, step: _Step) -> None:
        """Does a write or puts it off, and notes which tables a query could then see outdated."""
        if self._put_off is not None and table not in self._changed_tables:
            self._changed_tables.update([table], *super().rows(_DEPENDENT_TABLES, table))
        self._do_with_lock(step)

    def _lock_if_needed_for(self, sql: str) -> None:
        """Takes the lock, unless the statement is a query that no put-off write could affect."""
        if not sql.lstrip().startswith("SELECT") or any(
            name in sql for name in self._changed_tables
        ):
            self._take_lock()

    def _do_with_lock(self, step: _Step) -> None:
        if self._put_off is None:
            step()
        else:
            self._put_off.append(step)

    def _take_lock(self) -> None:
        """Leaves the snapshot for a transaction that can write, and does what was put off."""
        if self._put_off is not None:
            steps, self._put_off = self._put_off, None
            self._open.close()
            self._open.enter_context(self._with_lock)
            for step in steps:
                step()
