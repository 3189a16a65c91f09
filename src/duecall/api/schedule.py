"""Answers `/schedule`. It is the busiest call by far, so it uses callbacks: no task, no future."""

import asyncio
from functools import partial

import msgspec

from duecall.api.backend.access import Backend
from duecall.api.connection.parser import Request
from duecall.api.connection.protocol import Connection
from duecall.api.reading.schedule_call import Head, ScheduleReader, UnfinishedCall
from duecall.api.replies import for_caller
from duecall.api.results import as_scheduled
from duecall.domain.access import Access, require
from duecall.errors import DuecallError
from duecall.shapes.base import to_json
from duecall.shapes.fields import HEADER_OF
from duecall.store.commands import Accepted, Answer

_HEADER_LINES = b"content-type: application/json\r\ncontent-length: %d\r\n"
_read_accepted = msgspec.msgpack.Decoder(Accepted).decode


class ScheduleHandler:
    """Takes a call through its steps: the head, the API key, the body, and the writer's answer."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._reader = ScheduleReader(backend.settings, backend.guard)

    def serve(self, connection: Connection, request: Request) -> None:
        backend, query = self._backend, request.target.query
        try:
            head = self._reader.read_head(
                request.method, query, request.headers, backend.clock.now()
            )
        except Exception as error:
            _refuse(connection, error)
            return
        if (lookup := backend.keys.access_of(head.api_key)).done():
            self._on_access(connection, head, lookup)
        else:
            lookup.add_done_callback(partial(self._on_access, connection, head))

    def _on_access(
        self, connection: Connection, head: Head, lookup: asyncio.Future[Access]
    ) -> None:
        try:
            access = lookup.result()
            require(access.role, "schedule")
            call = self._reader.read_call(head, access.project_id)
        except Exception as error:
            _refuse(connection, error)
            return
        if call.takes_body:
            most = self._backend.settings.max_body_bytes
            on_body = partial(self._on_body, connection, call, access.actor)
            connection.read_body(most, call.project_id, on_body)
        else:
            self._on_body(connection, call, access.actor, b"")

    def _on_body(
        self, connection: Connection, call: UnfinishedCall, actor: str, body: bytes | DuecallError
    ) -> None:
        if not isinstance(body, bytes):
            _refuse(connection, body)
            return
        try:
            whole = call.finish(body)
            whole.actor = actor
            self._backend.submit(whole, partial(_reply, connection, call.project_id))
        except Exception as error:
            _refuse(connection, error)


def _reply(connection: Connection, project_id: int, answer: Answer) -> None:
    status, packed = answer
    if status != 200:
        _refuse(connection, DuecallError.unpack(status, packed))
        return
    body = to_json(as_scheduled(project_id, _read_accepted(packed)))
    connection.reply(200, _HEADER_LINES % len(body), body)


def _refuse(connection: Connection, error: Exception) -> None:
    """Answers with an error, whose message names fields by their headers."""
    connection.refuse(for_caller(error).named(HEADER_OF))
