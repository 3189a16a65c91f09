"""uvicorn, set up for duecall."""

import uvicorn
from starlette.types import ASGIApp

from duecall.api.connection.protocol import Protocol
from duecall.settings import KIB, Settings


def create_server(app: ASGIApp, settings: Settings) -> uvicorn.Server:
    most_head_bytes = settings.max_header_bytes + settings.max_url_bytes + 64 * KIB
    protocol = type("Protocol", (Protocol,), {"most_head_bytes": most_head_bytes})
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
