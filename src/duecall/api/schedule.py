"""Answers `/schedule`. It is the busiest call by far, so it is a bare ASGI handler."""

from starlette.types import Receive, Scope, Send

from duecall.api.backend.access import Backend, unpack
from duecall.api.reading.incoming import read_body
from duecall.api.reading.schedule_call import ScheduleReader
from duecall.api.replies import error_reply, for_caller
from duecall.domain.ids import public_id
from duecall.shapes.base import to_json, written
from duecall.shapes.fields import HEADER_OF, RETRY_HEADERS  # noqa: F401 - for dashboard/curl.py
from duecall.shapes.triggers import Scheduled
from duecall.store.commands import Accepted, Call

FIELD_HEADERS = HEADER_OF  # for dashboard/curl.py
_JSON = (b"content-type", b"application/json")


class ScheduleHandler:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._reader = ScheduleReader(backend.settings, backend.guard)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            call = await self._read(scope, receive)
            accepted = unpack(call.command, await self._backend.submit(call))
            body = to_json(scheduled(call.project_id, accepted))
        except Exception as error:
            await error_reply(for_caller(error).named(HEADER_OF))(scope, receive, send)
            return
        headers = [_JSON, (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _read(self, scope: Scope, receive: Receive) -> Call:
        backend, reader, headers = self._backend, self._reader, scope["headers"]
        head = reader.read_head(
            scope["method"], scope["query_string"], headers, backend.clock.now()
        )
        call = reader.read_call(head, await backend.project_of(head.api_key))
        most = backend.settings.max_body_bytes
        return call.finish(await read_body(headers, receive, most) if call.takes_body else b"")


def scheduled(project_id: int, accepted: Accepted) -> Scheduled:
    return Scheduled(
        public_id(project_id, accepted.id),
        written(accepted.scheduled_at),
        "reschedule" if accepted.edited else "schedule",
        accepted.kind,
        accepted.quota_remaining,
        accepted.status,
    )
