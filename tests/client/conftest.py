import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack

import pytest

from duecall import AsyncClient, Client


class Awaited:
    """An `AsyncClient` that a plain test can call, so that each test runs on both clients."""

    def __init__(self, client, runner):
        self._client, self._runner = client, runner

    def __getattr__(self, name):
        async def finish(result):
            if isinstance(result, AsyncIterator):
                return iter([entry async for entry in result])
            return await result

        method = getattr(self._client, name)
        return lambda *args, **kwargs: self._runner.run(finish(method(*args, **kwargs)))


@pytest.fixture
def database_kind():
    """A client cannot tell the databases apart."""
    return "sqlite"


@pytest.fixture(params=["blocking", "async"])
def connect(request):
    with ExitStack() as stack:

        def connect(*args, **kwargs):
            if request.param == "blocking":
                return stack.enter_context(Client(*args, **kwargs))
            client = Awaited(AsyncClient(*args, **kwargs), stack.enter_context(asyncio.Runner()))
            stack.callback(client.close)
            return client

        yield connect


@pytest.fixture
def client(connect, api):
    return connect(api.url, api.key)
