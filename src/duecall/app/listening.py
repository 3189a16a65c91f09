"""Opening the server's port."""

import socket

from duecall.errors import Conflict
from duecall.settings import Settings


def listen(settings: Settings) -> tuple[list[socket.socket], str]:
    """A socket for each worker, so that the kernel spreads connections evenly, and their URL."""
    host = settings.host.strip("[]")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        # Sockets that share a port would also share it with another server. This one would not.
        with socket.create_server((host, settings.port), family=family) as alone:
            port = alone.getsockname()[1]
        listeners = [
            socket.create_server((host, port), family=family, backlog=4096, reuse_port=True)
            for _ in range(settings.workers)
        ]
    except (OSError, OverflowError, TypeError) as error:
        why = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise Conflict(f"Cannot listen on {settings.host} port {settings.port}: {why}") from None
    return listeners, f"http://{f'[{host}]' if ':' in host else host}:{port}"
