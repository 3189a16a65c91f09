"""A web worker: the API and the dashboard, with a link to the writer."""

import asyncio
import os
import socket
from collections.abc import Sequence
from functools import partial

import uvloop
from starlette.routing import BaseRoute
from starlette.types import ASGIApp

from duecall.api.app import create_app
from duecall.api.backend.access import Backend
from duecall.api.backend.link import Link
from duecall.api.connection.server import create_server
from duecall.clock import Clock
from duecall.dashboard.app import dashboard_routes
from duecall.dashboard.protection import project_of_session
from duecall.settings import Settings

_ACCEPTS_A_TURN = 16


def web_app(backend: Backend, routes: Sequence[BaseRoute] = ()) -> ASGIApp:
    every_route = [*dashboard_routes(backend), *routes]
    return create_app(backend, every_route, partial(project_of_session, backend))


def run_web(
    settings: Settings,
    clock: Clock,
    routes: Sequence[BaseRoute],
    listener: socket.socket,
    to_writer: socket.socket,
) -> None:
    async def serve() -> None:
        # Without the writer nothing can be acknowledged, so there is nothing to wait for.
        link = Link(settings.max_waiting_calls, on_lost=lambda: os._exit(1))
        await asyncio.get_running_loop().connect_accepted_socket(lambda: link, to_writer)
        app = web_app(Backend(settings, clock, link.submit), routes)
        # libuv accepts one connection a turn from each socket. Under load turns are long, and new
        # callers would wait for seconds, unseen, rather than be served or told to come back.
        copies = [listener.dup() for _ in range(_ACCEPTS_A_TURN - 1)]
        await create_server(app, settings).serve([listener, *copies])

    uvloop.run(serve())
