"""A PostgreSQL connection in libpq's pipeline mode.

A batch is some twenty small statements, and most are writes whose results nobody reads. Here those
are only queued, and travel with the next query. psycopg's cursors cost more per statement than the
server does, so this uses its `pq` layer, with parameters and results in binary.
"""

import select
import struct
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg import errors, pq
from psycopg.adapt import Transformer

from duecall.store.drivers.base import Row

BIGINT, TEXT, BYTEA, UNKNOWN = 20, 25, 17, 0
_ARRAY_OF = {BIGINT: 1016, TEXT: 1009, BYTEA: 1001}
_TYPE_OF = {int: BIGINT, bool: BIGINT, str: TEXT, bytes: BYTEA, type(None): UNKNOWN}
_NULL = b"\xff\xff\xff\xff"
_SILENCE_MS = 60_000

_bigint = struct.Struct("!q").pack
_sized_bigint = struct.Struct("!iq").pack
_array_head = struct.Struct("!iiiii").pack

Parameter = tuple[int, bytes | None]
"""A type's OID, and a value in PostgreSQL's binary form."""


def parameter(value: Any) -> Parameter:
    if type(value) is list:
        return array(_TYPE_OF[type(value[0])], value) if value else (UNKNOWN, None)
    oid = _TYPE_OF[type(value)]
    return oid, _bigint(value) if oid == BIGINT else value.encode() if oid == TEXT else value


def array(oid: int, values: Sequence[Any]) -> Parameter:
    head = _array_head(1, 1, oid, len(values), 1)
    # Most columns of a batch hold one value throughout.
    if len(values) > 1 and values.count(values[0]) == len(values):
        return _ARRAY_OF[oid], head + _elements(oid, values[:1]) * len(values)
    return _ARRAY_OF[oid], head + _elements(oid, values)


def _elements(oid: int, values: Sequence[Any]) -> bytes:
    if oid == BIGINT:
        return b"".join([_NULL if v is None else _sized_bigint(8, v) for v in values])
    if oid == TEXT:
        values = [None if v is None else v.encode() for v in values]
    return b"".join([_NULL if v is None else len(v).to_bytes(4) + v for v in values])


class Pipeline:
    """A connection that queues statements. After it has raised, it can only be closed."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._connection = psycopg.connect(autocommit=True, prepare_threshold=None, **options)
        self._pq = self._connection.pgconn
        # A pooler invents a process id, and may hand each transaction to another backend, where
        # nothing that was prepared here exists.
        backend = self._connection.execute("SELECT pg_backend_pid()").fetchone()
        self._pooled = backend != (self._pq.backend_pid,)
        self._pq.enter_pipeline_mode()
        self._loader = Transformer(self._connection)
        self._prepared: dict[tuple[str, tuple[int, ...]], bytes] = {}

    def send(self, sql: str, parameters: Sequence[Parameter] = ()) -> None:
        oids, values = zip(*parameters, strict=True) if parameters else ((), ())
        formats = [pq.Format.BINARY] * len(oids)
        if self._pooled:
            self._pq.send_query_params(sql.encode(), values, oids, formats, pq.Format.BINARY)
            return
        if (name := self._prepared.get((sql, oids))) is None:
            name = self._prepared[sql, oids] = b"duecall_%d" % len(self._prepared)
            self._pq.send_prepare(name, sql.encode(), oids)
        self._pq.send_query_prepared(name, values, formats, pq.Format.BINARY)

    def results(self) -> list[Row]:
        """Waits for all that was sent, and returns the rows of the last statement."""
        conn, last = self._pq, None
        conn.pipeline_sync()
        while conn.flush():
            self._wait(select.POLLIN | select.POLLOUT)
        while True:
            while conn.is_busy():
                self._wait(select.POLLIN)
            if (result := conn.get_result()) is None:
                if conn.status != pq.ConnStatus.OK:
                    raise psycopg.OperationalError("the connection was lost")
            elif result.status == pq.ExecStatus.PIPELINE_SYNC:
                break
            elif result.status == pq.ExecStatus.FATAL_ERROR:
                error = errors.error_from_result(result)
                raise error if error.sqlstate else psycopg.OperationalError(str(error))
            else:
                last = result
        if last is None or not last.ntuples:
            return []
        self._loader.set_pgresult(last)
        return self._loader.load_rows(0, last.ntuples, tuple)

    def run_script(self, sql: str) -> None:
        """Runs what a pipeline cannot carry: several statements in one, or VACUUM."""
        self.results()
        self._pq.exit_pipeline_mode()
        self._connection.execute(sql)
        self._pq.enter_pipeline_mode()

    def _wait(self, events: int) -> None:
        watch = select.poll()
        watch.register(self._pq.socket, events)
        if not watch.poll(_SILENCE_MS):
            raise psycopg.OperationalError("the server does not answer")
        self._pq.consume_input()

    def close(self) -> None:
        self._connection.close()
