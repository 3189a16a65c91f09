"""The client for asyncio."""

import asyncio
from collections.abc import AsyncIterator
from functools import cached_property
from typing import Self, TypeVar

from duecall.client.calls.every import EveryCall
from duecall.client.exchange import ApiRequest, ApiResponse, Flow
from duecall.client.methods import Pages

try:
    import aiohttp
    from yarl import URL
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "duecall.AsyncClient needs aiohttp: pip install 'duecall-client[async]'", name=error.name
    ) from error

T = TypeVar("T")


class AsyncClient(EveryCall):
    """`Client` for asyncio: await its calls, and walk its lists with `async for`."""

    async def close(self) -> None:
        """Closes its connections. A later call opens new ones, on any event loop."""
        if session := vars(self).pop("_session", None):
            await session.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        # `/schedule` would pass the library's own headers, and a proxy's cookies, to the target.
        return aiohttp.ClientSession(
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def _run(self, flow: Flow[T]) -> T:
        try:
            request = next(flow)
            while True:
                request = flow.send(await self._exchange(request))
        except StopIteration as stop:
            result: T = stop.value
            return result

    async def _iterate(self, pages: Pages[T]) -> AsyncIterator[T]:
        for page in pages:
            for entry in await self._run(page):
                yield entry

    async def _exchange(self, request: ApiRequest) -> ApiResponse | Exception:
        if request.pause:
            await asyncio.sleep(request.pause)
        try:
            async with self._session.request(
                request.method,
                URL(self._origin + request.target, encoded=True),
                headers=request.headers,
                data=request.body,
                allow_redirects=False,
                # No total: waiting for one of the pool's connections is not the server's fault.
                timeout=aiohttp.ClientTimeout(sock_connect=self.timeout, sock_read=self.timeout),
            ) as reply:
                return ApiResponse(
                    reply.status, reply.headers.get("retry-after", ""), await reply.read()
                )
        except (aiohttp.ClientError, TimeoutError) as error:
            return error
