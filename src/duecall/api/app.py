"""The ASGI application."""

from collections import defaultdict
from collections.abc import Awaitable, Sequence

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from duecall.api import endpoints  # noqa: F401 - the first fills ENDPOINTS
from duecall.api.backend.access import Backend
from duecall.api.health import health_routes
from duecall.api.openapi import reference
from duecall.api.replies import error_reply
from duecall.api.routing import ENDPOINTS, Dispatch, Endpoint, SessionAuth
from duecall.api.schedule import ScheduleHandler
from duecall.errors import BY_STATUS, BadRequest, MethodNotAllowed, NotFound, shown

_SCHEDULE = ("/schedule", "/schedule/", "//schedule")


def create_app(backend: Backend, routes: Sequence[BaseRoute], session_auth: SessionAuth) -> ASGIApp:
    """The API, and then any other `routes`."""
    dispatch, schedule = Dispatch(backend, session_auth), ScheduleHandler(backend)
    by_path: defaultdict[str, dict[str, Endpoint]] = defaultdict(dict)
    # A fixed path such as /jobs/cancel goes before /jobs/{id}.
    for endpoint in sorted(ENDPOINTS, key=lambda endpoint: "{" in endpoint.path):
        by_path[endpoint.path][endpoint.method] = endpoint
    api = [Route(path, _Resource(dispatch, methods)) for path, methods in by_path.items()]
    router = Router([*api, *health_routes(backend), *reference.ROUTES, *routes], False, _not_found)

    def app(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        return (schedule if scope["path"] in _SCHEDULE else routed)(scope, receive, send)

    async def routed(scope: Scope, receive: Receive, send: Send) -> None:
        scope["path"] = "/" + scope["path"].lstrip("/")  # A base URL may end in a slash.
        scope["app"] = router  # With this set, Starlette raises a refusal and does not write it.
        try:
            await router(scope, receive, send)
        except HTTPException as error:
            await _refusal(error, scope)(scope, receive, send)
        except Exception as error:
            await error_reply(error)(scope, receive, send)

    return app


class _Resource:
    """The endpoints of one path."""

    def __init__(self, dispatch: Dispatch, by_method: dict[str, Endpoint]) -> None:
        self._dispatch, self._by_method = dispatch, by_method

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        if method not in self._by_method:
            raise HTTPException(405, headers={"Allow": ", ".join(self._by_method)})
        reply = await self._dispatch.call(self._by_method[method], Request(scope, receive))
        await reply(scope, receive, send)


async def _not_found(scope: Scope, receive: Receive, send: Send) -> None:
    raise NotFound(f"There is nothing at {shown(scope['path'])}")


def _refusal(error: HTTPException, scope: Scope) -> Response:
    """One of Starlette's own, in the API's form."""
    if allowed := (error.headers or {}).get("Allow"):
        reply = error_reply(MethodNotAllowed(f"{scope['method']} is not one of {allowed}"))
        reply.headers["allow"] = allowed
        return reply
    return error_reply(BY_STATUS.get(error.status_code, BadRequest)(error.detail))
