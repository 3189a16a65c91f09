"""uvicorn, set up for duecall."""

import asyncio
from typing import cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from duecall.api.replies import error_reply
from duecall.errors import BadRequest, DuecallError, PayloadTooLarge
from duecall.settings import KIB, Settings

_OK = STATUS_LINE[200]


def create_server(app: ASGIApp, settings: Settings) -> uvicorn.Server:
    most_head_bytes = settings.max_header_bytes + settings.max_url_bytes + 64 * KIB
    protocol = type("Protocol", (_Protocol,), {"most_head_bytes": most_head_bytes})
    config = uvicorn.Config(
        app,
        http=protocol,
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=int(settings.grace_seconds) + 1,
    )
    return uvicorn.Server(config)


class _JoinedWrites:
    """uvicorn writes a reply's head, then its body. As one packet they cost a fifth less."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self.is_closing = transport, transport.is_closing
        self.head = b""

    def write(self, data: bytes) -> None:
        if self.head:
            data, self.head = self.head + data, b""
        elif data.startswith(_OK):
            self.head = data
            return
        self._transport.write(data)

    def close(self) -> None:
        if self.head:
            self.write(b"")
        self._transport.close()

    def __getattr__(self, name: str) -> object:
        return getattr(self._transport, name)


class _Protocol(HttpToolsProtocol):
    """Adds a limit on a request's head, refuses in the API's own form, and joins writes."""

    most_head_bytes: int
    _head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._joined = _JoinedWrites(transport)
        self.transport = cast(asyncio.Transport, self._joined)

    def on_response_complete(self) -> None:
        if self._joined.head:
            self._joined.write(b"")
        super().on_response_complete()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.scope is None or "method" in self.scope:
            self._head_bytes = 0
            return
        self._head_bytes += len(data)
        if self._head_bytes > self.most_head_bytes and not self.transport.is_closing():
            self._refuse(PayloadTooLarge(f"headers: they have over {self.most_head_bytes:,} bytes"))

    def send_400_response(self, msg: str) -> None:
        self._refuse(BadRequest("The request is not valid HTTP. Is its method known, in capitals?"))

    def _refuse(self, error: DuecallError) -> None:
        reply = error_reply(error)
        lines = [b"%s: %s\r\n" % header for header in reply.raw_headers]
        head = b"".join([STATUS_LINE[error.status], *lines, b"connection: close\r\n\r\n"])
        self.transport.write(head + reply.body)
        self.transport.close()
