"""uvicorn's HTTP/1.1 connection, corrected where it would lose a body or hold unbounded input."""

import asyncio
from typing import cast

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from duecall.api.replies import error_reply
from duecall.errors import BadRequest, DuecallError, PayloadTooLarge

_OK = STATUS_LINE[200]


class Protocol(HttpToolsProtocol):
    most_head_bytes: int
    _head_bytes = 0
    """Received since the last piece of a body: a head, or trailers."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._joined = _JoinedWrites(transport)
        self.transport = cast(asyncio.Transport, self._joined)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._head_bytes += len(data)
        while data:
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as offer:
                data = self._without_upgrade() + data[offer.args[0] :]
            except httptools.HttpParserError:
                why = "The request is not valid HTTP. Is its method a known one, in capitals?"
                self._refuse(BadRequest(why))
                return
        if self._head_bytes > self.most_head_bytes:
            self._refuse(PayloadTooLarge(f"headers: they have over {self.most_head_bytes:,} bytes"))

    def _without_upgrade(self) -> bytes:
        """The head that was just read, to be read again by a new parser.

        httptools ends a request that offers an upgrade at its head, and drops its body. Java's
        client offers HTTP/2 in that way by default.
        """
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        self.parser = httptools.HttpRequestParser(self)
        if method == b"CONNECT":  # Always an upgrade, so make sure that it is refused.
            return b"\0"
        lines = [b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        return b"%s %s HTTP/%s\r\n%s\r\n" % (method, self.url, version, b"".join(lines))

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            HttpToolsProtocol.on_headers_complete(self)
            self.headers = []  # Trailers go here, and so are not taken for headers.
            if self.expect_100_continue:  # After a refusal, its body may or may not follow.
                self.cycle.keep_alive = False

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        HttpToolsProtocol.on_body(self, body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        if not self.parser.should_upgrade():
            HttpToolsProtocol.on_message_complete(self)

    def on_response_complete(self) -> None:
        if self._joined.head:
            self._joined.write(b"")
        HttpToolsProtocol.on_response_complete(self)

    def eof_received(self) -> bool:  # type: ignore[override]
        """A caller that has only stopped writing still gets its reply."""
        return self._finish_then_close()

    def _finish_then_close(self) -> bool:
        """Whether a whole request is still to be answered. If so, it is the last."""
        cycle = self.cycle
        if cycle is None or cycle.response_complete or cycle.more_body:
            return False
        cycle.keep_alive = False
        return True

    def _refuse(self, error: DuecallError) -> None:
        if self._finish_then_close():  # A call before it may be stored, and must not seem refused.
            self.transport.pause_reading()
            return
        if self.cycle is None or not self.cycle.more_body or not self.cycle.response_started:
            reply = error_reply(error)
            lines = [b"%s: %s\r\n" % header for header in reply.raw_headers]
            head = b"".join([STATUS_LINE[error.status], *lines, b"connection: close\r\n\r\n"])
            self.transport.write(head + reply.body)
        self.transport.close()


class _JoinedWrites:
    """uvicorn writes a reply's head, then its body. As one packet they cost less at both ends."""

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
