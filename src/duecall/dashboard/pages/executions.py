"""Executions and dead letters."""

from typing import get_args

from starlette.responses import Response

from duecall.api.endpoints import executions
from duecall.dashboard.routing import page
from duecall.dashboard.searching import execution_filter
from duecall.dashboard.visit import Visit
from duecall.errors import BadRequest
from duecall.shapes.executions import ErrorKind


@page("GET", "/ui/executions")
async def list_executions(visit: Visit) -> Response:
    return await _list(visit, dead=False)


@page("GET", "/ui/dead-letters")
async def list_dead_letters(visit: Visit) -> Response:
    return await _list(visit, dead=True)


@page("GET", "/ui/executions/{id}")
async def show_execution(visit: Visit, id: str) -> Response:
    execution = await executions.get_execution(visit.caller, id)
    return await visit.page("execution.html", execution=execution)


async def _list(visit: Visit, *, dead: bool) -> Response:
    found, problem = None, None
    try:
        wanted = execution_filter(visit)
        wanted.dead_letter_only |= dead
        found = await executions.list_executions(visit.caller, wanted, visit.paging)
    except BadRequest as error:
        problem = error
    return await visit.page(
        "executions.html",
        400 if problem else 200,
        found=found,
        problem=problem,
        dead=dead,
        kinds=get_args(ErrorKind),
    )
