"""Showing when a time or a rule would fire, without storing anything."""

import asyncio

from duecall.api.backend.access import Caller
from duecall.api.routing import endpoint
from duecall.domain.cron import parse_cron
from duecall.domain.cron_syntax import is_cron
from duecall.domain.when import parse_instant
from duecall.domain.zones import find_zone
from duecall.errors import BadRequest
from duecall.shapes.base import Instant
from duecall.shapes.queries import PreviewQuery
from duecall.shapes.triggers import Preview


@endpoint("GET", "/preview", role="read")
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
        raise BadRequest.at(reading, error) from None
    return Preview([Instant.at(at) for at in times])
