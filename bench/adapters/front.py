"""Shared by the Python adapters: POST /schedule."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import NamedTuple

from aiohttp import web

MAX_BATCH = 32
MAX_WRITERS = 2


class Trigger(NamedTuple):
    due: datetime
    url: str
    content_type: str
    body: str


async def serve(store: Callable[[list[Trigger]], Awaitable[None]]) -> None:
    """Answer once store() has returned. Requests that arrive together share one call."""
    key = os.environ["API_KEY"]
    waiting: asyncio.Queue[tuple[Trigger, asyncio.Future[int]]] = asyncio.Queue()

    async def write() -> None:
        while True:
            batch = [await waiting.get()]
            while len(batch) < MAX_BATCH and not waiting.empty():
                batch.append(waiting.get_nowait())
            status = 200
            try:
                await store([trigger for trigger, _ in batch])
            except Exception:  # The benchmark counts each 500 as an error.
                status = 500
            for _, stored in batch:
                if not stored.done():
                    stored.set_result(status)

    async def handle(request: web.BaseRequest) -> web.Response:
        headers = request.headers
        if request.path != "/schedule":
            return web.Response(status=404)
        if headers.get("ttr-api-key") != key:
            return web.Response(status=401)
        due = datetime.fromisoformat(headers["ttr-scheduled-at"])
        trigger = Trigger(
            due, headers["ttr-url"], headers["content-type"], (await request.read()).decode()
        )
        stored: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        waiting.put_nowait((trigger, stored))
        return web.json_response({"ok": await stored == 200}, status=stored.result())

    runner = web.ServerRunner(web.Server(handle, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", int(os.environ["PORT"])).start()
    await asyncio.gather(*(write() for _ in range(MAX_WRITERS)))
