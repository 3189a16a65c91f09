"""PostgreSQL, through psycopg."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from duecall.errors import BadRequest, DuecallError, Unavailable
from duecall.store.drivers.base import Database, Row, Rows, names
from duecall.store.drivers.pipeline import Parameter, Pipeline, array, parameter

_OUTAGES = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    errors.DataCorrupted,
    errors.IndexCorrupted,
    errors.InternalError_,  # Also a PANIC, and any errno without a code, such as a disk quota.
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
_TO_WRITE = f"""
    SELECT {_PLANNER}, set_config('lock_timeout', '2s', true),
      set_config('idle_in_transaction_session_timeout', '5s', true),
      CASE WHEN $1 = 0 THEN set_config('synchronous_commit', 'off', true)
           WHEN current_setting('synchronous_commit') = 'off'
           THEN set_config('synchronous_commit', 'on', true) END
"""
_LOCK_SPACE = 0x6475 << 48

# No timeout of the server's covers a client that froze halfway through sending or receiving.
_EVICT_FROZEN = f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN pg_locks USING (pid)
    WHERE datname = current_database() AND locktype = 'advisory' AND granted
      AND classid::bigint >> 16 = {_LOCK_SPACE >> 48}
      AND wait_event_type = 'Client' AND state_change < clock_timestamp() - interval '5 s'
"""
_COLUMNS = """
    SELECT relname::text, attname::text, atttypid::bigint
    FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r'
      AND attnum > 0 AND NOT attisdropped
    ORDER BY pg_class.oid, attnum
"""
_BLOATED = """
    SELECT name FROM unnest(ARRAY['running', 'lanes', 'gates', 'queue', 'projects']) name
    WHERE pg_stat_get_dead_tuples(name::regclass)
        > 5000 + pg_stat_get_live_tuples(name::regclass) / 20
"""

_Statement = tuple[str, Sequence[Parameter]]


class Postgres(Database):
    shared = True

    def __init__(self, url: str) -> None:
        self._options = _CONNECTION | _read_url(url)
        self._open: Pipeline | None = None
        self._types: dict[str, dict[str, int]] = {}

    @property
    def _pipeline(self) -> Pipeline:
        if self._open is None:
            self._open = Pipeline(self._options)
        return self._open

    def reading(self) -> AbstractContextManager[Any]:
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        return self._transaction([(begin, ()), (f"SELECT {_PLANNER}", ())])

    @contextmanager
    def writing(self, locks: Iterable[int] = (), *, durable: bool = True) -> Iterator[float]:
        """Locks are taken in one order, so nodes never deadlock, and before anything is read."""
        opening: list[_Statement] = [
            ("BEGIN ISOLATION LEVEL READ COMMITTED", ()),
            (_TO_WRITE, [parameter(durable)]),
            *(
                ("SELECT pg_advisory_xact_lock($1)", [parameter(_LOCK_SPACE | number)])
                for number in sorted(locks)
            ),
            ("SELECT date_part('epoch', clock_timestamp())", ()),
        ]
        with self._transaction(opening) as ((now,),):
            yield now

    @contextmanager
    def _transaction(self, opening: Sequence[_Statement]) -> Iterator[list[Row]]:
        with self._reporting_outages():
            begun = self._begin(opening)
            try:
                yield begun
            except DuecallError:
                self._pipeline.send("ROLLBACK")
                self._pipeline.results()
                raise
            self._pipeline.send("COMMIT")
            self._pipeline.results()

    def _begin(self, opening: Sequence[_Statement]) -> list[Row]:
        """An idle connection may have been cut. Nothing is lost yet, so try once on a new one."""
        was_open = self._open is not None
        try:
            for statement in opening:
                self._pipeline.send(*statement)
            return self._pipeline.results()
        except psycopg.OperationalError as error:
            self.close()
            if isinstance(error, errors.LockNotAvailable):
                self._pipeline.run_script(_EVICT_FROZEN)
            elif was_open:
                return self._begin(opening)
            raise

    @contextmanager
    def _reporting_outages(self) -> Iterator[None]:
        try:
            yield
        except DuecallError:
            raise
        except BaseException as error:
            self.close()  # Which rolls back.
            if isinstance(error, _OUTAGES):
                first_line = str(error).strip().partition("\n")[0]
                raise Unavailable(f"The database cannot be used: {first_line}") from error
            raise

    def rows(self, sql: str, *params: object) -> list[Row]:
        sql, gives_rows = _dialect(sql)
        self._pipeline.send(sql, [parameter(value) for value in params])
        return self._pipeline.results() if gives_rows else []

    def each(self, select: str, params: Rows) -> list[Row]:
        if len(params) <= 1:
            return self.rows(select, *params[0]) if params else []
        columns = [parameter(list(column)) for column in zip(*params, strict=True)]
        self._pipeline.send(_lateral(select, len(columns)), columns)
        return self._pipeline.results()

    def insert(self, table: str, columns: str, rows: Rows, on_conflict: str = "") -> None:
        self._write(_insert(table, columns, on_conflict), table, columns, rows)

    def update(self, table: str, keys: str, columns: str, rows: Rows) -> None:
        self._write(_update(table, keys, columns), table, f"{keys}, {columns}", rows)

    def delete(self, table: str, keys: str, rows: Rows) -> None:
        self._write(_delete(table, keys), table, keys, rows)

    def _write(self, sql: str, table: str, columns: str, rows: Rows) -> None:
        if not rows:
            return
        if table not in self._types:
            self.tables()
        oids = map(self._types[table].__getitem__, names(columns))
        self._pipeline.send(sql, list(map(array, oids, zip(*rows, strict=True))))

    def define(self, script: str) -> None:
        script = script.replace(" TEXT", ' TEXT COLLATE "C"')
        self._pipeline.run_script(script.replace("/* busy */", "WITH (fillfactor = 50)"))
        self._types = {}

    def tables(self) -> dict[str, list[str]]:
        self._types = {}
        for table, column, oid in self.rows(_COLUMNS):
            self._types.setdefault(table, {})[column] = oid
        return {table: list(columns) for table, columns in self._types.items()}

    def exclusive(self) -> AbstractContextManager[object]:
        return nullcontext()

    def upkeep(self) -> float:
        """Autovacuum comes by once a minute. By then a claim wades through a million dead rows."""
        with self._reporting_outages():
            for (table,) in self.rows(_BLOATED):
                self._pipeline.run_script(f"VACUUM (SKIP_LOCKED, TRUNCATE false) {table}")
        return 2

    def release_space(self) -> None:
        """Autovacuum sees to it."""

    def close(self) -> None:
        if self._open is not None:
            self._open.close()
            self._open = None


def _read_url(url: str) -> dict[str, Any]:
    """A bare @ or / in a password puts a piece of it in the host, which messages quote."""
    with suppress(psycopg.ProgrammingError):
        options = conninfo_to_dict(url)
        host, name, port = (str(options.get(key, "")) for key in ("host", "dbname", "port"))
        if "@" not in host + name and re.fullmatch(r"[\d,]*", port):
            return options
    raise BadRequest(
        "The database URL cannot be read. Write it like postgresql://user:password@host:5432/name,"
        " with %40 for an @ and %2F for a / in the password."
    )


def _numbered(sql: str, prefix: str) -> str:
    """Also makes a subquery's rows a list to look up, which cannot be turned into a join."""
    numbers, sql = count(1), re.sub(r"(?<!NOT) IN \((SELECT [^()]*)\)", r" = ANY(ARRAY(\1))", sql)
    return re.sub(r"\?", lambda _: f"{prefix}{next(numbers)}", sql)


@lru_cache(maxsize=512)
def _dialect(sql: str) -> tuple[str, bool]:
    """And whether it gives rows. An empty list goes as NULL, which nothing is in either."""
    gives_rows = "RETURNING" in sql or sql.split()[0] not in ("INSERT", "UPDATE", "DELETE")
    return _numbered(sql.replace(" IN ?", " = ANY(?)"), "$"), gives_rows


def _unnest(columns: str) -> str:
    arrays = ", ".join(f"${n}" for n, _ in enumerate(names(columns), 1))
    return f"unnest({arrays}) AS given({columns})"


@lru_cache(maxsize=512)
def _lateral(select: str, width: int) -> str:
    """OFFSET 0 keeps the planner from turning the loop into a join."""
    given = _unnest(", ".join(f"p{n}" for n in range(1, width + 1)))
    return f"SELECT found.* FROM {given}, LATERAL ({_numbered(select, 'given.p')} OFFSET 0) found"


@lru_cache(maxsize=128)
def _insert(table: str, columns: str, on_conflict: str) -> str:
    arrays = ", ".join(f"unnest(${n})" for n, _ in enumerate(names(columns), 1))
    return f"INSERT INTO {table} ({columns}) SELECT {arrays} {on_conflict}"


def _place(table: str, keys: str) -> str:
    """Where the given row is. Unlike a join, this can only be planned as a look-up by key."""
    same = " AND ".join(f"keyed.{name} = given.{name}" for name in names(keys))
    return f"(SELECT ctid FROM {table} keyed WHERE {same})"


@lru_cache(maxsize=128)
def _update(table: str, keys: str, columns: str) -> str:
    given = _unnest(f"{keys}, {columns}")
    placed = f"SELECT *, {_place(table, keys)} AS place FROM {given} OFFSET 0"
    changes = ", ".join(f"{name} = placed.{name}" for name in names(columns))
    return f"UPDATE {table} SET {changes} FROM ({placed}) placed WHERE {table}.ctid = placed.place"


@lru_cache(maxsize=128)
def _delete(table: str, keys: str) -> str:
    places = f"SELECT {_place(table, keys)} FROM {_unnest(keys)}"
    return f"DELETE FROM {table} WHERE ctid = ANY(ARRAY({places}))"
