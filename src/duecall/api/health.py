"""Health checks, which need no key."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from duecall.api.backend.access import Backend, Caller
from duecall.api.replies import json_reply
from duecall.errors import Unavailable
from duecall.shapes.executions import Ok
from duecall.store.commands import Inspect


def health_routes(backend: Backend) -> list[Route]:
    async def alive(_: Request) -> Response:
        return json_reply(Ok(True))

    async def ready(_: Request) -> Response:
        await backend.query(lambda db: None)
        if not (await Caller(backend, 0).send(Inspect())).healthy:
            raise Unavailable("The engine cannot write to the database, or is shutting down")
        return json_reply(Ok(True))

    return [Route("/healthz", alive), Route("/readyz", ready)]
