"""What the store asks of a database."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any, Self

Row = tuple[Any, ...]
Rows = Sequence[Sequence[Any]]


class Database(ABC):
    """One connection, for one thread at a time.

    SQL is written once for both databases, with `?` for a parameter and `IN ?` for a list of
    integers or of strings. Columns are named in one string, separated by commas. The methods that
    take many rows do nothing when given none.

    Statements run inside `reading` or `writing`. Those raise `Unavailable` when the database is
    down, full or locked, and connect anew the next time. If a commit fails in that way, it may or
    may not have happened.
    """

    shared: bool
    """Other nodes may be using it."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[None]:
        """A transaction that sees one snapshot."""

    @abstractmethod
    def writing(
        self, locks: Iterable[int] = (), *, durable: bool = True
    ) -> AbstractContextManager[float | None]:
        """A transaction that has those projects to itself. It yields a shared database's time.

        Without `durable` the commit does not wait for the disk; the next durable one covers it.
        """

    @abstractmethod
    def rows(self, sql: str, *params: object) -> list[Row]: ...

    @abstractmethod
    def each(self, select: str, params: Rows) -> list[Row]:
        """The results of a query for each row of parameters, which are integers or strings."""

    @abstractmethod
    def insert(self, table: str, columns: str, rows: Rows, on_conflict: str = "") -> None: ...

    @abstractmethod
    def update(self, table: str, keys: str, columns: str, rows: Rows) -> None:
        """Each row holds the primary key, then the new values."""

    @abstractmethod
    def delete(self, table: str, keys: str, rows: Rows) -> None:
        """Each row is a primary key."""

    @abstractmethod
    def define(self, script: str) -> None:
        """Run a migration.

        After a table, `/* keyed */` says that its rows are small and best kept in key order, and
        `/* busy */` that they are updated many times a second.
        """

    @abstractmethod
    def tables(self) -> dict[str, list[str]]:
        """The columns of each table."""

    @abstractmethod
    def exclusive(self) -> AbstractContextManager[object]:
        """Held for as long as a server runs. Refuses a second one, unless it is `shared`."""

    @abstractmethod
    def upkeep(self) -> float:
        """Do the housework that would slow the writer. Returns the seconds until the next call."""

    @abstractmethod
    def release_space(self) -> None:
        """In a transaction, after rows were deleted: hand some free space back to the system."""

    @abstractmethod
    def close(self) -> None: ...

    def value(self, sql: str, *params: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *params)
        return rows[0][0] if rows else None

    def upsert(self, table: str, keys: str, columns: str, rows: Rows) -> None:
        changes = ", ".join(f"{name} = excluded.{name}" for name in names(columns))
        conflict = f"ON CONFLICT ({keys}) DO UPDATE SET {changes}"
        self.insert(table, f"{keys}, {columns}", rows, conflict)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@lru_cache(maxsize=256)
def names(columns: str) -> tuple[str, ...]:
    return tuple(columns.replace(",", " ").split())
