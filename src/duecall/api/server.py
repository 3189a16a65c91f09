"""uvicorn, set up for duecall."""

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from duecall.api.replies import error_reply
from duecall.errors import BadRequest, DuecallError, PayloadTooLarge
from duecall.settings import KIB, Settings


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


class _Protocol(HttpToolsProtocol):
    """Adds a limit on a request's head, and refuses in the API's own form."""

    most_head_bytes: int
    _head_bytes = 0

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
