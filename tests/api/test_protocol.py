"""When a connection is read and closed: the protocol, in front of a bare application."""

import asyncio
import socket

import pytest
from starlette.responses import Response

from duecall.api.connection.server import create_server
from duecall.settings import Settings
from tests.harness.waiting import PATIENCE

IDLE_SECONDS = 0.02
CALL = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"


def converse(app, said, *, stop_writing=False, protocols=None):
    """Everything that the server says, up to when it closes."""
    server = create_server(app, Settings())
    config = server.config
    config.timeout_keep_alive = IDLE_SECONDS
    config.load()

    async def run(ours, theirs):
        ours.sendall(said)
        if stop_writing:
            ours.shutdown(socket.SHUT_WR)
        protocol = config.http_protocol_class(config, server.server_state, {})
        if protocols is not None:
            protocols.append(protocol)
        await asyncio.get_running_loop().connect_accepted_socket(lambda: protocol, theirs)
        ours.settimeout(PATIENCE)
        return await asyncio.to_thread(ours.makefile("rb").read)

    ours, theirs = socket.socketpair()
    with ours, theirs:
        return asyncio.run(run(ours, theirs))


@pytest.mark.parametrize("said", [b"", CALL[:20]])
def test_a_connection_that_stalls_is_closed(said):
    assert converse(Response("done"), said) == b""


def test_a_connection_is_closed_once_it_is_idle_after_its_replies():
    assert converse(Response("done"), CALL * 3).count(b"done") == 3


def test_a_connection_that_waits_for_its_reply_is_not_idle():
    async def slow(scope, receive, send):
        await asyncio.sleep(10 * IDLE_SECONDS)
        await Response("done")(scope, receive, send)

    assert converse(slow, CALL).endswith(b"done")


def test_a_reply_that_is_about_to_leave_survives_the_end_of_input():
    assert converse(Response("done"), CALL, stop_writing=True).endswith(b"done")


def test_nothing_more_is_read_while_requests_are_queued():
    protocols, reading = [], []

    async def app(scope, receive, send):
        await receive()
        reading.append(protocols[0].transport.is_reading())
        await Response("done")(scope, receive, send)

    assert converse(app, CALL * 4, protocols=protocols).count(b"done") == 4
    assert reading == [False, False, False, True]
