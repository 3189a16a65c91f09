"""Reading and cancelling triggers."""

import asyncio

from msgspec import field

from duecall.api.backend import Caller
from duecall.api.items import name_of
from duecall.api.routing import endpoint
from duecall.domain.cron import parse_cron
from duecall.domain.cron_syntax import is_cron
from duecall.domain.when import parse_instant
from duecall.domain.zones import find_zone
from duecall.errors import BadRequest
from duecall.shapes.base import Input, Instant
from duecall.shapes.queries import GeneratorFilter, JobFilter, Paging, PreviewQuery
from duecall.shapes.triggers import Generator, GeneratorPage, Job, JobPage, Preview
from duecall.store.commands import Cancel
from duecall.store.reads import triggers as reads


class CancelHeaders(Input):
    custom_key: str | None = field(default=None, name="ttr-custom-key")
    trigger_id: str | None = field(default=None, name="ttr-trigger-id")


@endpoint("DELETE", "/cancel", idempotent=True)
async def cancel(caller: Caller, headers: CancelHeaders) -> None:
    """Cancel a trigger by its id, or everything that waits under a key. Give exactly one."""
    fields = ("ttr-custom-key", "ttr-trigger-id")
    intake, project_id = caller.backend.intake, caller.project_id
    await caller.send(
        Cancel(name_of(intake, project_id, headers.custom_key, headers.trigger_id, fields))
    )


@endpoint("GET", "/jobs")
async def list_jobs(caller: Caller, wanted: JobFilter, paging: Paging) -> JobPage:
    """List jobs, newest first."""
    return await caller.read(reads.list_jobs, wanted, paging)


@endpoint("GET", "/jobs/{id}")
async def get_job(caller: Caller, id: str) -> Job:
    """Read one job, with its body."""
    return await caller.read(reads.get_job, id)


@endpoint("GET", "/generators")
async def list_generators(caller: Caller, wanted: GeneratorFilter, paging: Paging) -> GeneratorPage:
    """List recurring triggers, newest first."""
    return await caller.read(reads.list_generators, wanted, paging)


@endpoint("GET", "/generators/{id}")
async def get_generator(caller: Caller, id: str) -> Generator:
    """Read one recurring trigger, with its body and its next five occurrences."""
    return await caller.read(reads.get_generator, id)


@endpoint("GET", "/preview")
async def preview(caller: Caller, query: PreviewQuery) -> Preview:
    """See when a time or a cron rule would fire, strictly after `after`."""
    return await asyncio.to_thread(_preview, query, caller.backend.clock.now())


def _preview(query: PreviewQuery, now: int) -> Preview:
    when, zone, reading = query.scheduled_at, query.timezone, "timezone"
    try:
        if zone is not None:
            find_zone(zone)
        reading = "after"
        after = now if query.after is None else parse_instant(query.after, now, zone)
        reading = "scheduledAt"
        if is_cron(when):
            times = parse_cron(when, zone).upcoming(after, query.count)
        else:
            times = [at for at in [parse_instant(when, now, zone)] if at > after]
    except BadRequest as error:
        raise BadRequest(f"{reading}: {error}") from None
    return Preview([Instant.at(at) for at in times])
