"""Health checks, which need no key."""

import asyncio

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from duecall.api.backend.access import Backend, Caller
from duecall.api.replies import json_reply
from duecall.errors import Unavailable
from duecall.shapes.executions import Ok
from duecall.store.commands import NODE, Inspect

_ANSWER_SECONDS = 5


def health_routes(backend: Backend) -> list[Route]:
    """Returns `/healthz`, which always answers, and `/readyz`, which asks the engine."""

    async def alive(_: Request) -> Response:
        return json_reply(Ok(True))

    async def ready(_: Request) -> Response:
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                await backend.query(lambda db: None)
                report = await Caller(backend, NODE).send(Inspect())
        except TimeoutError:
            why = f"The database or the engine did not answer within {_ANSWER_SECONDS} s"
            raise Unavailable(why) from None
        if not report.healthy:
            raise Unavailable("The engine cannot write to the database, is stuck, or is stopping")
        return json_reply(Ok(True))

    return [Route("/healthz", alive), Route("/readyz", ready)]
