"""The overview, and the banner of outages on every page.

Both count waiting jobs, which can be slow, so each loads after the page that holds it.
"""

from starlette.responses import Response

from duecall.api.endpoints.project import get_stats, get_usage
from duecall.dashboard.routing import page
from duecall.dashboard.visit import Visit, shaped
from duecall.domain.units import HOUR_MS
from duecall.shapes.base import Instant
from duecall.shapes.projects import Stats, StatsQuery
from duecall.store.reads.backlog import outages


@page("GET", "/", needs="read")
async def overview(visit: Visit) -> Response:
    return await visit.page("overview.html", hours=shaped(visit.query, StatsQuery).hours)


@page("GET", "/ui/stats", needs="read")
async def figures(visit: Visit) -> Response:
    stats = await get_stats(visit.caller, shaped(visit.query, StatsQuery))
    usage = await get_usage(visit.caller)
    due_until = Instant.at(round(stats.due[-1].at.timestamp() * 1000) + HOUR_MS)
    return await visit.html(
        "figures.html", stats=stats, usage=usage, charts=_charts(stats), due_until=due_until
    )


@page("GET", "/ui/outages", needs="read")
async def banner(visit: Visit) -> Response:
    return await visit.page("outages.html", outages=await visit.caller.read(outages))


def _charts(stats: Stats) -> dict[str, list[list[float | None]]]:
    """Returns, for each chart, its times in seconds and then its series."""
    past, coming = stats.intervals, stats.due
    times: list[float | None] = [i.at.timestamp() for i in past]
    return {
        "outcomes": [times, [i.succeeded for i in past], [i.failed for i in past]],
        "lateness": [times, [i.lateness_p50_ms for i in past], [i.lateness_p99_ms for i in past]],
        "due": [[hour.at.timestamp() for hour in coming], [hour.count for hour in coming]],
    }
