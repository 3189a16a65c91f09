"""Finding jobs, one job's page, and what can be done to one."""

from starlette.responses import Response

from duecall.api.endpoints import erasure, executions, history, triggers
from duecall.dashboard.routing import page
from duecall.dashboard.searching import job_filter
from duecall.dashboard.visit import Visit, shaped
from duecall.errors import BadRequest, Conflict
from duecall.shapes.executions import ManualAttempt
from duecall.shapes.history import HistoryQuery
from duecall.shapes.queries import ExecutionFilter, Paging

_ATTEMPTS_SHOWN = 20


@page("GET", "/ui/triggers", needs="read")
async def list_triggers(visit: Visit) -> Response:
    try:
        found = await triggers.list_jobs(visit.caller, job_filter(visit), visit.paging)
    except BadRequest as error:
        return await visit.page("triggers.html", 400, found=None, problem=error)
    return await visit.page("triggers.html", found=found, problem=None)


@page("GET", "/ui/triggers/{id}", needs="read")
async def show_trigger(visit: Visit, id: str) -> Response:
    job = await triggers.get_job(visit.caller, id)
    attempts = await executions.list_executions(
        visit.caller, ExecutionFilter(job_id=id), Paging(limit=_ATTEMPTS_SHOWN)
    )
    changes = await history.get_job_history(visit.caller, id, HistoryQuery(limit=20))
    return await visit.page("trigger.html", job=job, attempts=attempts, changes=changes)


@page("POST", "/ui/triggers/{id}/run", needs="schedule")
async def run_again(visit: Visit, id: str) -> Response:
    """Makes a manual attempt, unless the job has moved on since its page showed it."""
    caller = visit.caller
    if shown := visit.fields.get("shown"):
        caller = await caller.watching("progress", id)
        job = await triggers.get_job(caller, id)
        if shown != f"{job.attempts} {job.status}":
            raise Conflict(f"The trigger has moved on and is now {job.status}. Nothing was sent.")
    await executions.run_again(caller, id, shaped(visit.fields, ManualAttempt))
    return await visit.done("The next attempt is due now.")


@page("POST", "/ui/triggers/{id}/cancel", needs="schedule")
async def cancel(visit: Visit, id: str) -> Response:
    await triggers.cancel(visit.caller, triggers.CancelHeaders(trigger_id=id))
    return await visit.done("Cancelled.")


@page("POST", "/ui/triggers/{id}/erase", needs="admin")
async def erase(visit: Visit, id: str) -> Response:
    await erasure.erase_job(visit.caller, id)
    return visit.redirect("/ui/triggers")
