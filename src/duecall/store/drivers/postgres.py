"""PostgreSQL, through psycopg."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import psycopg
from psycopg import errors

from duecall.errors import DuecallError, Unavailable
from duecall.store.drivers import postgres_sql
from duecall.store.drivers.base import Database, Row, Rows, names, require_portable
from duecall.store.drivers.pipeline import Parameter, Pipeline, array, parameter
from duecall.store.drivers.postgres_schema import create_schema, find_schema, quoted, revocations
from duecall.store.drivers.postgres_url import read_url

# The SQLSTATEs, besides psycopg's operational errors, that are no fault of the statement.
_OUTAGE_STATES = {
    "25006",  # The server is read-only, as after a failover.
    "25P03",  # idle_in_transaction_session_timeout
    "25P04",  # transaction_timeout
    "3D000",  # The database is gone.
    "42501",  # A privilege was taken away.
    "72000",  # The snapshot is too old.
    "XX000",  # A PANIC, or an errno without a code, such as a disk quota.
    "XX001",  # Data is corrupt.
    "XX002",  # An index is corrupt.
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
_TO_READ = f"SELECT set_config('search_path', $1, true), {_PLANNER}"
_TO_WRITE = f"""
    {_TO_READ}, set_config('lock_timeout', '2s', true),
      set_config('idle_in_transaction_session_timeout', '5s', true),
      CASE WHEN $2 = 0 THEN set_config('synchronous_commit', 'off', true)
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
    WHERE relnamespace = quote_ident(current_schema())::regnamespace AND relkind = 'r'
      AND attnum > 0 AND NOT attisdropped
    ORDER BY pg_class.oid, attnum
"""
_BLOATED = """
    SELECT name FROM unnest(ARRAY['running', 'lanes', 'gates', 'queue', 'projects']) bare,
      concat(?, '.', bare) name, to_regclass(name) found
    WHERE pg_stat_get_dead_tuples(found) > 5000 + pg_stat_get_live_tuples(found) / 20
"""

_Statement = tuple[str, Sequence[Parameter]]


class Postgres(Database):
    """A connection to PostgreSQL. It keeps no state in the session, so a pooler may be between."""

    shared = True

    def __init__(self, url: str) -> None:
        self._address = read_url(url)
        self._schema = ""
        self._open: Pipeline | None = None
        self._types: dict[str, dict[str, int]] = {}

    @property
    def _pipeline(self) -> Pipeline:
        return self._open or self._connect()

    def _connect(self) -> Pipeline:
        """Opens a connection, and finds the schema the first time."""
        pipeline = Pipeline(self._address.options)
        try:
            self._schema = self._schema or find_schema(pipeline, self._address.schema)
        except BaseException:
            pipeline.close()
            raise
        self._open = pipeline
        return pipeline

    def _quoted_schema(self) -> str:
        if not self._schema:
            self._connect()
        return quoted(self._schema)

    def reading(self) -> AbstractContextManager[Any]:
        return self._transaction("REPEATABLE READ READ ONLY", _TO_READ)

    @contextmanager
    def writing(self, locks: Iterable[int] = (), *, durable: bool = True) -> Iterator[float]:
        """Takes the locks before anything is read, and in one order, so nodes never deadlock."""
        then: list[_Statement] = [
            ("SELECT pg_advisory_xact_lock($1)", [parameter(_LOCK_SPACE | number)])
            for number in sorted(locks)
        ]
        then.append(("SELECT date_part('epoch', clock_timestamp())", ()))
        with self._transaction("READ COMMITTED", _TO_WRITE, [parameter(durable)], then) as rows:
            ((now,),) = rows
            yield now

    @contextmanager
    def _transaction(
        self,
        isolation: str,
        settings: str,
        values: Sequence[Parameter] = (),
        then: Sequence[_Statement] = (),
    ) -> Iterator[list[Row]]:
        """Runs a transaction that opens in one round trip, and yields its last opening result.

        `settings` takes the search path, then `values`.
        """
        with self._reporting_outages():
            search_path = parameter(self._quoted_schema())
            begin = (f"BEGIN ISOLATION LEVEL {isolation}", ())
            begun = self._begin([begin, (settings, [search_path, *values]), *then])
            try:
                yield begun
            except DuecallError:
                self._pipeline.send("ROLLBACK")
                self._pipeline.results()
                raise
            self._pipeline.send("COMMIT")
            self._pipeline.results()

    def _begin(self, opening: Sequence[_Statement]) -> list[Row]:
        """Runs the opening statements, and returns the rows of the last.

        An idle connection may have been cut. Nothing is lost yet, so it tries once on a new one.
        """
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
            if _is_outage(error):
                first_line = str(error).strip().partition("\n")[0]
                raise Unavailable(f"The database cannot be used: {first_line}") from error
            raise

    def rows(self, sql: str, *params: object) -> list[Row]:
        sql, gives_rows = postgres_sql.dialect(sql)
        self._pipeline.send(sql, [parameter(value) for value in params])
        return self._pipeline.results() if gives_rows else []

    def each(self, select: str, params: Rows) -> list[Row]:
        require_portable(select, lists=False)
        if len(params) <= 1:
            return self.rows(select, *params[0]) if params else []
        columns = [parameter(list(column)) for column in zip(*params, strict=True)]
        self._pipeline.send(postgres_sql.lateral(select, len(columns)), columns)
        return self._pipeline.results()

    def insert(self, table: str, columns: str, rows: Rows, on_conflict: str = "") -> None:
        self._write(postgres_sql.insert(table, columns, on_conflict), table, columns, rows)

    def update(self, table: str, keys: str, columns: str, rows: Rows) -> None:
        self._write(postgres_sql.update(table, keys, columns), table, f"{keys}, {columns}", rows)

    def delete(self, table: str, keys: str, rows: Rows) -> None:
        self._write(postgres_sql.delete(table, keys), table, keys, rows)

    def _write(self, sql: str, table: str, columns: str, rows: Rows) -> None:
        if not rows:
            return
        if table not in self._types:
            self.tables()
        oids = map(self._types[table].__getitem__, names(columns))
        self._pipeline.send(sql, list(map(array, oids, zip(*rows, strict=True))))

    def define(self, script: str) -> None:
        create_schema(self._pipeline, self._schema)
        script = script.replace(" TEXT", ' TEXT COLLATE "C"')
        self._pipeline.run_script(script.replace("/* busy */", "WITH (fillfactor = 50)"))
        self._types = {}

    def tables(self) -> dict[str, list[str]]:
        self._types = {}
        for table, column, oid in self.rows(_COLUMNS):
            self._types.setdefault(table, {})[column] = oid
        return {table: list(columns) for table, columns in self._types.items()}

    def revocations(self, tables: list[str]) -> list[str]:
        return revocations(self._pipeline, tables)

    def exclusive(self) -> AbstractContextManager[object]:
        return nullcontext()

    def upkeep(self) -> float:
        """Vacuums the busy tables that need it.

        Autovacuum comes only once a minute, and by then a claim reads a million dead rows. VACUUM
        runs outside a transaction, where no search path is set, so the names carry their schema.
        """
        with self._reporting_outages():
            for (table,) in self.rows(_BLOATED, self._quoted_schema()):
                self._pipeline.run_script(f"VACUUM (SKIP_LOCKED, TRUNCATE false) {table}")
        return 2

    def release_space(self) -> None:
        """Does nothing, because autovacuum frees the space."""

    def close(self) -> None:
        if self._open is not None:
            self._open.close()
            self._open = None


def _is_outage(error: BaseException) -> bool:
    """Returns whether the database was at fault, so that the same call may work later."""
    if isinstance(error, psycopg.OperationalError | psycopg.InterfaceError):
        return True
    return isinstance(error, psycopg.Error) and error.sqlstate in _OUTAGE_STATES
