"""The store's SQL, as SQLite takes it. A list travels as JSON."""

from functools import lru_cache

from duecall.store.drivers.base import names, require_portable


@lru_cache(maxsize=512)
def dialect(sql: str) -> str:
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
def insert(table: str, columns: str, on_conflict: str, count: int) -> str:
    return f"INSERT INTO {table} ({columns}) {_values(columns, count)} {on_conflict}"


@lru_cache(maxsize=128)
def update(table: str, keys: str, columns: str) -> str:
    pairs = [f"{name} = ?{n}" for n, name in enumerate(names(f"{keys}, {columns}"), 1)]
    split = len(names(keys))
    return f"UPDATE {table} SET {', '.join(pairs[split:])} WHERE {' AND '.join(pairs[:split])}"


@lru_cache(maxsize=128)
def delete(table: str, keys: str, count: int) -> str:
    given = _values(keys, count)
    wanted = f"= ({given})" if count == 1 else f"IN (SELECT * FROM ({given}))"
    return f"DELETE FROM {table} WHERE ({keys}) {wanted}"
