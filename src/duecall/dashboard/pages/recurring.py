"""Recurring triggers."""

from starlette.responses import Response

from duecall.api.endpoints import generators
from duecall.dashboard.routing import page
from duecall.dashboard.visit import Visit, shaped
from duecall.shapes.queries import GeneratorFilter, JobFilter, Paging
from duecall.shapes.triggers import Generator, Job
from duecall.store.ledger import Ledger
from duecall.store.reads.jobs import list_jobs

_RECENT = 10


@page("GET", "/ui/recurring", needs="read")
async def list_recurring(visit: Visit) -> Response:
    wanted = shaped({"status": "active"} | visit.query, GeneratorFilter)
    paging = Paging(limit=25, cursor=visit.paging.cursor)
    found = await generators.list_generators(visit.caller, wanted, paging)
    recent = await visit.caller.read(_recent, found.generators)
    return await visit.page("generators.html", found=found, recent=recent, shown=wanted.status)


@page("GET", "/ui/recurring/{id}", needs="read")
async def show_recurring(visit: Visit, id: str) -> Response:
    generator = await generators.get_generator(visit.caller, id)
    recent = await visit.caller.read(_recent, [generator])
    return await visit.page("generator.html", generator=generator, recent=recent[generator.id])


def _recent(ledger: Ledger, generators: list[Generator]) -> dict[str, list[Job]]:
    """Returns the latest instances of each generator, newest first, without the pending one."""
    found = {}
    for generator in generators:
        jobs = list_jobs(ledger, JobFilter(generator_id=generator.id), Paging(limit=_RECENT + 1))
        found[generator.id] = [j for j in jobs.jobs if j.id != generator.pending_job_id][:_RECENT]
    return found
