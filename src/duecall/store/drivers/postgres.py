"""PostgreSQL, through psycopg."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import lru_cache
from itertools import count
from typing import Any

import msgspec
import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import Int8BinaryDumper

from duecall.errors import BadRequest, Unavailable
from duecall.store.drivers.base import Database, Row, Rows, names

_OUTAGES = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    errors.IdleInTransactionSessionTimeout,
    errors.InsufficientPrivilege,
    errors.ReadOnlySqlTransaction,
)

# A cut connection is noticed within seconds. The URL can override these.
_CONNECTION: dict[str, Any] = {
    "application_name": "duecall",
    "client_encoding": "UTF8",
    "connect_timeout": 3,
    "keepalives_idle": 2,
    "keepalives_interval": 1,
    "keepalives_count": 3,
    "tcp_user_timeout": 5000,
}

# Every query here is written for one index, on tables that go from empty to millions of rows and
# back faster than statistics follow. So the planner is left only nested loops over indexes, and
# chooses among those by the rows they visit. The settings are local, which suits a pooler.
_PLANNER = (
    "set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),"
    "set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true),"
    "set_config('seq_page_cost', '0.01', true), set_config('random_page_cost', '0.01', true),"
    "set_config('jit', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true),"
    "set_config('max_parallel_workers_per_gather', '0', true)"
)
_BEGIN_READING = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT {_PLANNER}"
_BEGIN_WRITING = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT {_PLANNER},"
    "set_config('lock_timeout', '2s', true),"
    "set_config('idle_in_transaction_session_timeout', '5s', true)"
)
_DURABLE = (
    ", CASE current_setting('synchronous_commit')"
    " WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END"
)
_NOT_DURABLE = ", set_config('synchronous_commit', 'off', true)"
_LOCK_SPACE = 0x6475 << 48

# No timeout of the server's covers a client that froze halfway through sending or receiving.
_EVICT_FROZEN = f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN pg_locks USING (pid)
    WHERE datname = current_database() AND locktype = 'advisory' AND granted
      AND classid::bigint >> 16 = {_LOCK_SPACE >> 48}
      AND wait_event_type = 'Client' AND state_change < clock_timestamp() - interval '5 s'
"""
_COLUMNS = """
    SELECT relname::text, attname::text, atttypid::regtype::text
    FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r'
      AND attnum > 0 AND NOT attisdropped
    ORDER BY pg_class.oid, attnum
"""
_CHURNED = ("running", "lanes", "gates", "queue", "projects")
_ROWS_WORTH_A_COPY = 8


class Postgres(Database):
    shared = True

    def __init__(self, url: str) -> None:
        try:
            self._options: dict[str, Any] = _CONNECTION | conninfo_to_dict(url)
        except psycopg.ProgrammingError:  # Its message may quote the password.
            example = "postgresql://user:password@host:5432/name"
            raise BadRequest(f"The database URL cannot be read; write it like {example}") from None
        self._connection: psycopg.Connection[Row] | None = None
        self._cursor: psycopg.RawCursor[Row]
        self._types: dict[str, dict[str, str]] = {}

    def reading(self) -> AbstractContextManager[Any]:
        return self._transaction(_BEGIN_READING)

    @contextmanager
    def writing(self, locks: Iterable[int] = (), *, durable: bool = True) -> Iterator[float]:
        """Locks are taken in one order, so nodes never deadlock, and before anything is read."""
        taking = "".join(f", pg_advisory_xact_lock({_LOCK_SPACE | n})" for n in sorted(locks))
        begin = f"{_BEGIN_WRITING}{_DURABLE if durable else _NOT_DURABLE}"
        with self._transaction(f"{begin}; SELECT 0{taking}; SELECT {_NOW}") as (now,):
            yield now

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Row]:
        try:
            yield self._begin(begin)
            self._cursor.connection.commit()
        except BaseException as error:
            self._abandon(evict=isinstance(error, errors.LockNotAvailable))
            if isinstance(error, _OUTAGES):
                raise _unavailable(error) from error
            raise

    def _begin(self, begin: str) -> Row:
        """An idle connection may have been cut. Nothing is lost yet, so try once on a new one."""
        was_open = self._connection is not None
        try:
            cursor = self._connect().execute(begin, prepare=False)
        except psycopg.OperationalError:
            if not (was_open and self._cursor.connection.closed):
                raise
            self.close()
            cursor = self._connect().execute(begin, prepare=False)
        return cursor.set_result(-1).fetchall()[0]

    def _connect(self) -> psycopg.RawCursor[Row]:
        if self._connection is None:
            self._connection = psycopg.connect(autocommit=True, **self._options)
            self._connection.prepare_threshold, self._connection.prepared_max = 1, 256
            self._connection.adapters.register_dumper(int, Int8BinaryDumper)
            self._connection.adapters.register_dumper(bool, Int8BinaryDumper)
            self._cursor = psycopg.RawCursor(self._connection)
        return self._cursor

    def _abandon(self, evict: bool) -> None:
        if self._connection is None:
            return
        try:
            self._connection.rollback()
            if evict:
                self._cursor.execute(_EVICT_FROZEN)
        except psycopg.Error:
            self.close()

    def rows(self, sql: str, *params: object) -> list[Row]:
        values = [_array(p) if type(p) is list else p for p in params]
        return self._run(_dialect(sql), values)

    def _run(self, sql: str, values: Sequence[object]) -> list[Row]:
        cursor = self._cursor.execute(sql, values, binary=True)
        return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []

    def _run_on_columns(self, sql: str, rows: Rows) -> list[Row]:
        return self._run(sql, [_array(column) for column in zip(*rows, strict=True)])

    def each(self, select: str, params: Rows) -> list[Row]:
        if len(params) <= 1:
            return self.rows(select, *params[0]) if params else []
        types = tuple("text" if isinstance(value, str) else "bigint" for value in params[0])
        return self._run_on_columns(_lateral(select, types), params)

    def insert(self, table: str, columns: str, rows: Rows, on_conflict: str = "") -> None:
        if not rows:
            return
        types = self._types_of(table, columns)
        if on_conflict or len(rows) < _ROWS_WORTH_A_COPY:
            self._run_on_columns(_insert(table, columns, types, on_conflict), rows)
            return
        with self._cursor.copy(f"COPY {table} ({columns}) FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(types)
            for row in rows:
                copy.write_row(row)

    def update(self, table: str, keys: str, columns: str, rows: Rows) -> None:
        if rows:
            types = self._types_of(table, f"{keys}, {columns}")
            self._run_on_columns(_update(table, keys, columns, types), rows)

    def delete(self, table: str, keys: str, rows: Rows) -> None:
        if rows:
            self._run_on_columns(_delete(table, keys, self._types_of(table, keys)), rows)

    def _types_of(self, table: str, columns: str) -> tuple[str, ...]:
        if table not in self._types:
            self.tables()
        return tuple(map(self._types[table].__getitem__, names(columns)))

    def define(self, script: str) -> None:
        script = script.replace(" TEXT", ' TEXT COLLATE "C"')
        self._cursor.execute(script.replace("/* busy */", "WITH (fillfactor = 50)"), prepare=False)
        self._types = {}

    def tables(self) -> dict[str, list[str]]:
        self._types = {}
        for table, column, type_name in self._run(_COLUMNS, ()):
            self._types.setdefault(table, {})[column] = type_name
        return {table: list(columns) for table, columns in self._types.items()}

    def exclusive(self) -> AbstractContextManager[object]:
        return nullcontext()

    def upkeep(self) -> float:
        """Autovacuum comes by once a minute. By then a claim wades through a million dead rows."""
        try:
            for (table,) in self._connect().execute(_BLOATED, [list(_CHURNED)]).fetchall():
                self._cursor.execute(f"VACUUM (SKIP_LOCKED, TRUNCATE false) {table}", prepare=False)
        except psycopg.Error as error:
            self.close()
            raise _unavailable(error) from error
        return 2

    def release_space(self) -> None:
        """Autovacuum sees to it."""

    def close(self) -> None:
        if self._connection is not None:
            with suppress(psycopg.Error):
                self._connection.close()
            self._connection = None


_NOW = "extract(epoch FROM clock_timestamp())::float8"
_BLOATED = """
    SELECT name FROM unnest($1::text[]) name
    WHERE pg_stat_get_dead_tuples(name::regclass)
        > 5000 + pg_stat_get_live_tuples(name::regclass) / 20
"""


def _unavailable(error: Exception) -> Unavailable:
    first_line = str(error).strip().partition("\n")[0]
    return Unavailable(f"The database cannot be used: {first_line}")


def _array(values: Sequence[Any]) -> str:
    """An array's literal. psycopg's own dumper takes longer than the server does to use it."""
    sample = next((value for value in values if value is not None), None)
    if isinstance(sample, str):
        text = '","'.join(["\0" if v is None else v.translate(_ESCAPES) for v in values])
    elif isinstance(sample, bytes):
        text = '","'.join(["\0" if v is None else "\\\\x" + v.hex() for v in values])
    else:
        text = msgspec.json.encode(values)[1:-1].decode()
        return "{" + text.replace("true", "1").replace("false", "0") + "}"
    if text.count("\0") != values.count(None):
        raise ValueError("PostgreSQL's text cannot hold NUL")
    return f'{{"{text}"}}'.replace('"\0"', "NULL")


_ESCAPES = str.maketrans({'"': '\\"', "\\": "\\\\"})


def _numbered(sql: str, prefix: str) -> str:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"{prefix}{next(numbers)}", sql)


@lru_cache(maxsize=512)
def _dialect(sql: str) -> str:
    return _numbered(sql.replace(" IN ?", " = ANY(?)"), "$")


def _unnest(types: Sequence[str], columns: str) -> str:
    arrays = ", ".join(f"${n}::{name}[]" for n, name in enumerate(types, 1))
    return f"unnest({arrays}) AS given({columns})"


@lru_cache(maxsize=512)
def _lateral(select: str, types: tuple[str, ...]) -> str:
    """OFFSET 0 keeps the planner from turning the loop into a join."""
    given = _unnest(types, ", ".join(f"p{n}" for n in range(1, len(types) + 1)))
    return f"SELECT found.* FROM {given}, LATERAL ({_numbered(select, 'given.p')} OFFSET 0) found"


@lru_cache(maxsize=128)
def _insert(table: str, columns: str, types: tuple[str, ...], on_conflict: str) -> str:
    return f"INSERT INTO {table} ({columns}) SELECT * FROM {_unnest(types, columns)} {on_conflict}"


def _place(table: str, keys: str) -> str:
    """Where the given row is. Unlike a join, this can only be planned as a look-up by key."""
    same = " AND ".join(f"keyed.{name} = given.{name}" for name in names(keys))
    return f"(SELECT ctid FROM {table} keyed WHERE {same})"


@lru_cache(maxsize=128)
def _update(table: str, keys: str, columns: str, types: tuple[str, ...]) -> str:
    given = _unnest(types, f"{keys}, {columns}")
    placed = f"SELECT *, {_place(table, keys)} AS place FROM {given} OFFSET 0"
    changes = ", ".join(f"{name} = placed.{name}" for name in names(columns))
    return f"UPDATE {table} SET {changes} FROM ({placed}) placed WHERE {table}.ctid = placed.place"


@lru_cache(maxsize=128)
def _delete(table: str, keys: str, types: tuple[str, ...]) -> str:
    places = f"SELECT {_place(table, keys)} FROM {_unnest(types, keys)}"
    return f"DELETE FROM {table} WHERE ctid = ANY(ARRAY({places}))"
