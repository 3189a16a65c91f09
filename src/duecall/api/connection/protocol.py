"""uvicorn's HTTP/1.1 connection, corrected where it would lose a body or hold unbounded input."""

import asyncio
from collections.abc import Sized
from typing import cast

import httptools
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from duecall.api.replies import error_reply
from duecall.errors import BadRequest, DuecallError, PayloadTooLarge


class Protocol(HttpToolsProtocol):
    most_head_bytes: int
    _head_bytes = 0
    """Received since the last piece of a body: a head, or trailers."""
    _stirred = False
    """A byte came or a reply ended since the last look for idleness."""
    _last_whole: RequestResponseCycle | None = None
    """The last request that arrived in full. `cycle` may be a later one."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow = _Flow(transport, self.pipeline)
        self.transport = cast(asyncio.Transport, _JoinedWrites(transport, self.loop))
        self._look_later()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        super().connection_lost(exc)

    def _look_later(self) -> None:
        self._stirred = False
        self._next_look = self.loop.call_later(self.timeout_keep_alive, self._close_if_idle)

    def _close_if_idle(self) -> None:
        """uvicorn sets a timer after each reply, which costs more and misses a stalled request."""
        if self._stirred or self._unanswered():
            self._look_later()
        else:
            self.transport.close()

    def on_response_complete(self) -> None:
        self._stirred = True
        if self.pipeline:  # Then uvicorn starts the next request, and sets no timer.
            super().on_response_complete()
        elif not self.transport.is_closing():
            self.flow.resume_reading()

    def data_received(self, data: bytes) -> None:
        self._stirred = True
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
            self._last_whole = self.cycle
            HttpToolsProtocol.on_message_complete(self)

    def eof_received(self) -> bool:  # type: ignore[override]
        """A caller that has only stopped writing still gets its reply."""
        if not self._finish_then_close():
            self.transport.close()
        return True

    def _unanswered(self) -> RequestResponseCycle | None:
        cycle = self._last_whole
        return None if cycle is None or cycle.response_complete else cycle

    def _finish_then_close(self) -> bool:
        """Whether a whole request is still to be answered. If so, it is the last."""
        if cycle := self._unanswered():
            cycle.keep_alive = False
        return cycle is not None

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


class _Flow(FlowControl):
    """uvicorn reads on after each reply, however many requests are still queued."""

    def __init__(self, transport: asyncio.Transport, queued: Sized) -> None:
        super().__init__(transport)
        self._queued = queued

    def resume_reading(self) -> None:
        if self.read_paused and not self._queued:
            super().resume_reading()


class _JoinedWrites:
    """What is written in one turn of the event loop goes out after it, as one packet.

    uvicorn writes a reply's head and body apart. And a batch of replies that leave back to back
    wakes a caller with many connections, such as a proxy, once rather than for each.
    """

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self.is_closing = transport, transport.is_closing
        self._soon, self._unsent = loop.call_soon, b""

    def write(self, data: bytes) -> None:
        if not self._unsent:
            self._soon(self._flush)
        self._unsent += data

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        data, self._unsent = self._unsent, b""
        if data and not self.is_closing():
            self._transport.write(data)

    def __getattr__(self, name: str) -> object:
        return getattr(self._transport, name)
