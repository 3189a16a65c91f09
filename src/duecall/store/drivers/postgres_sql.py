"""The store's SQL, as PostgreSQL takes it. Many rows travel as one array for each column."""

import re
from functools import lru_cache
from itertools import count

from duecall.store.drivers.base import names, require_portable

STALE = "duecall will repeat this transaction, since a project has changed"
OCCUPIED = "duecall will repeat this transaction, since a large call has the project"


def _numbered(sql: str, prefix: str) -> str:
    """Returns the statement with each `?` replaced by the prefix and a number.

    It also makes a subquery's rows a list to look up, which the planner cannot turn into a join.
    """
    numbers, sql = count(1), re.sub(r"(?<!NOT) IN \((SELECT [^()]*)\)", r" = ANY(ARRAY(\1))", sql)
    return re.sub(r"\?", lambda _: f"{prefix}{next(numbers)}", sql)


@lru_cache(maxsize=512)
def dialect(sql: str) -> tuple[str, bool]:
    """Returns the statement in PostgreSQL's dialect, and whether it gives rows.

    An empty list is sent as NULL, which matches nothing either.
    """
    require_portable(sql)
    gives_rows = "RETURNING" in sql or sql.split()[0] not in ("INSERT", "UPDATE", "DELETE")
    return _numbered(sql.replace(" IN ?", " = ANY(?)"), "$"), gives_rows


def _unnest(columns: str) -> str:
    arrays = ", ".join(f"${n}" for n, _ in enumerate(names(columns), 1))
    return f"unnest({arrays}) AS given({columns})"


@lru_cache(maxsize=512)
def lateral(select: str, width: int) -> str:
    """Returns a query that runs `select` for each row of parameters.

    OFFSET 0 keeps the planner from turning the loop into a join.
    """
    given = _unnest(", ".join(f"p{n}" for n in range(1, width + 1)))
    return f"SELECT found.* FROM {given}, LATERAL ({_numbered(select, 'given.p')} OFFSET 0) found"


@lru_cache(maxsize=16)
def requiring_rows(select: str, width: int) -> str:
    """Returns a statement that fails unless `select` finds one row for each row of parameters.

    Plain SQL cannot raise an error, so this casts its complaint to a number.
    """
    complaint = f"'{STALE} (' || count(*) || ' rows are unchanged)'"
    return (
        f"SELECT CAST({complaint} AS BIGINT) FROM ({lateral(select, width)}) unchanged"
        " HAVING count(*) <> cardinality($1)"
    )


@lru_cache(maxsize=128)
def insert(table: str, columns: str, on_conflict: str) -> str:
    arrays = ", ".join(f"unnest(${n})" for n, _ in enumerate(names(columns), 1))
    return f"INSERT INTO {table} ({columns}) SELECT {arrays} {on_conflict}"


def _place(table: str, keys: str) -> str:
    """Returns a subquery for the `ctid` of the given row, which is always planned by its key."""
    same = " AND ".join(f"keyed.{name} = given.{name}" for name in names(keys))
    return f"(SELECT ctid FROM {table} keyed WHERE {same})"


def _newest_place(table: str, keys: str) -> str:
    """Returns a subquery for the `ctid` of the given row, that tries its newest version first.

    While a long snapshot is open, as in `pg_dump`, every version of a busy row stays in the index.
    The live one is last. A range in place of `=` keeps the planner from dropping the order.
    """
    *first, last = names(keys)
    same = "".join(f"keyed.{name} = given.{name} AND " for name in first)
    return (
        f"(SELECT ctid FROM {table} keyed WHERE {same}keyed.{last} BETWEEN given.{last}"
        f" AND given.{last} ORDER BY keyed.{last} DESC LIMIT 1)"
    )


@lru_cache(maxsize=16)
def add_up(table: str, keys: str, column: str) -> str:
    """Returns a statement that adds to a column, and inserts the rows that are missing.

    ON CONFLICT would read every version of a busy row. The caller's lock makes this as safe.
    """
    columns = f"{keys}, {column}"
    return f"""
        WITH placed AS MATERIALIZED (
          SELECT *, {_newest_place(table, keys)} AS place FROM {_unnest(columns)}
        ), updated AS (
          UPDATE {table} SET {column} = {table}.{column} + placed.{column}
          FROM placed WHERE {table}.ctid = placed.place
        )
        INSERT INTO {table} ({columns}) SELECT {columns} FROM placed WHERE place IS NULL
    """


@lru_cache(maxsize=128)
def update(table: str, keys: str, columns: str) -> str:
    given = _unnest(f"{keys}, {columns}")
    placed = f"SELECT *, {_newest_place(table, keys)} AS place FROM {given} OFFSET 0"
    changes = ", ".join(f"{name} = placed.{name}" for name in names(columns))
    return f"UPDATE {table} SET {changes} FROM ({placed}) placed WHERE {table}.ctid = placed.place"


@lru_cache(maxsize=128)
def delete(table: str, keys: str) -> str:
    places = f"SELECT {_place(table, keys)} FROM {_unnest(keys)}"
    return f"DELETE FROM {table} WHERE ctid = ANY(ARRAY({places}))"
