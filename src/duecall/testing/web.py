"""The real API, served from a thread of the test's own process."""

import asyncio
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import uvicorn

from duecall.api.backend.access import Backend
from duecall.api.connection.server import create_server
from duecall.app.listening import listen
from duecall.app.web import web_app
from duecall.clock import Clock
from duecall.settings import Settings
from duecall.store.commands import Answer, Call


@contextmanager
def serving(settings: Settings, clock: Clock, answer: Callable[[Call], Answer]) -> Iterator[str]:
    """Yields the server's URL."""

    async def submit(call: Call) -> Answer:
        return answer(call)

    (listener,), url = listen(settings)
    with listener, closing(Backend(settings, clock, submit)) as backend:
        server, stop = create_server(web_app(backend), settings), Future[None]()
        server.config.load()
        life = _serve(server, listener, stop)
        thread = threading.Thread(target=asyncio.run, args=[life], name="duecall", daemon=True)
        thread.start()
        try:
            yield url
        finally:
            stop.set_result(None)
            thread.join()


async def _serve(server: uvicorn.Server, listener: socket.socket, stop: Future[None]) -> None:
    """uvicorn's own `serve` polls for its end, which would add a fifth of a second to each test."""
    config, state = server.config, server.server_state
    protocol: Any = config.http_protocol_class
    connection = partial(protocol, config=config, server_state=state, app_state={})
    accepting = await asyncio.get_running_loop().create_server(connection, sock=listener)
    await asyncio.wrap_future(stop)
    accepting.close()
    for open_one in list(state.connections):
        open_one.transport.abort()
    await asyncio.sleep(0)  # The sockets close in the loop's next turn.
