"""The real API, served from a thread of the test's own process."""

import asyncio
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager

from starlette.routing import BaseRoute

from duecall.api.backend.access import Backend
from duecall.api.backend.link import OnAnswer
from duecall.api.connection.server import Server
from duecall.app.listening import listen
from duecall.app.web import web_server
from duecall.clock import Clock
from duecall.settings import Settings
from duecall.store.commands import Answer, Call


@contextmanager
def serving(
    settings: Settings, clock: Clock, answer: Callable[[Call], Answer], routes: Sequence[BaseRoute]
) -> Iterator[str]:
    """Runs a server of the API, whose calls go to `answer`, and of `routes`. Yields its URL."""

    def submit(call: Call, then: OnAnswer) -> None:
        asyncio.get_running_loop().call_soon(then, answer(call))

    (listener,), url = listen(settings)
    with listener, closing(Backend(settings, clock, submit)) as backend:
        stop = Future[None]()
        life = _serve(web_server(backend, routes), listener, stop)
        thread = threading.Thread(target=asyncio.run, args=[life], name="duecall", daemon=True)
        thread.start()
        try:
            yield url
        finally:
            stop.set_result(None)
            thread.join()


async def _serve(server: Server, listener: socket.socket, stop: Future[None]) -> None:
    await server.start(listener)
    await asyncio.wrap_future(stop)
    await server.abort()
