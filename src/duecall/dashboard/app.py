"""The dashboard's routes."""

from functools import partial

from starlette.responses import Response
from starlette.routing import BaseRoute, Route

import duecall.dashboard.pages  # noqa: F401 - fills PAGES
from duecall.api.backend.access import Backend
from duecall.dashboard import assets
from duecall.dashboard.routing import PAGES, Page
from duecall.dashboard.visit import Visit
from duecall.errors import NotFound, shown


def dashboard_routes(backend: Backend) -> list[BaseRoute]:
    pages = [*PAGES, Page("GET", "/ui/{rest:path}", _missing, needs="nothing")]
    routes = [Route(p.path, partial(p.answer, backend), methods=[p.method]) for p in pages]
    return [assets.ROUTE, *routes]


async def _missing(visit: Visit, rest: str) -> Response:
    if not rest:
        return visit.redirect("/")
    raise NotFound(f"There is no page at {shown(visit.request.scope['path'])}")
