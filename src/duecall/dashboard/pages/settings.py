"""The outage hold, alerts and signing secrets."""

from contextlib import suppress

from starlette.responses import Response

from duecall.api.endpoints import notices, policies, project
from duecall.dashboard.phrases import duration
from duecall.dashboard.routing import page
from duecall.dashboard.visit import Visit
from duecall.errors import BadRequest, shown
from duecall.shapes.base import YEAR_SECONDS
from duecall.shapes.policies import Alerts, OutagePolicy
from duecall.shapes.projects import Outage
from duecall.store.reads.backlog import outages


@page("GET", "/ui/settings", needs="admin")
async def show_settings(visit: Visit) -> Response:
    caller = visit.caller
    return await visit.page(
        "settings.html",
        hold=(await policies.get_outage_policy(caller)).hold_seconds,
        alerts=(await notices.get_alerts(caller)).url,
        secrets=(await project.list_signing_secrets(caller)).signing_secrets,
        usage=await project.get_usage(caller),
    )


@page("POST", "/ui/settings/hold", needs="admin")
async def set_hold(visit: Visit) -> Response:
    """Sets the outage hold. It asks first if that would let go of triggers that are held now."""
    seconds = None if "off" in visit.form else _seconds(visit.fields.get("hours", ""))
    ended = await _outages_let_go(visit, seconds or 0)
    if ended and not visit.has_confirmed("hold"):
        return await visit.ask("confirm_hold.html", "hold", outages=ended, seconds=seconds)
    await policies.set_outage_policy(visit.caller, OutagePolicy(seconds))
    return await visit.done(f"The hold is {duration(seconds) if seconds else 'off'}.")


@page("POST", "/ui/settings/alerts", needs="admin")
async def set_alerts(visit: Visit) -> Response:
    url = None if "off" in visit.form else visit.fields.get("url", "")
    await notices.set_alerts(visit.caller, Alerts(url))
    return await visit.done(f"Alerts are {'on' if url else 'off'}.")


@page("POST", "/ui/settings/secrets", needs="admin")
async def create_secret(visit: Visit) -> Response:
    created = await project.create_signing_secret(visit.caller)
    return await visit.done("Here is the new secret.", "secret.html", secret=created.secret)


@page("POST", "/ui/settings/secrets/{id}/delete", needs="admin")
async def delete_secret(visit: Visit, id: str) -> Response:
    await project.delete_signing_secret(visit.caller, id)
    return await visit.done("Requests are no longer signed with it.")


async def _outages_let_go(visit: Visit, seconds: int) -> list[Outage]:
    """Returns the outages that have outlasted a hold of `seconds`, if that is a shorter one."""
    if seconds >= ((await policies.get_outage_policy(visit.caller)).hold_seconds or 0):
        return []
    down_before = visit.backend.clock.now() / 1000 - seconds
    return [o for o in await visit.caller.read(outages) if o.since.timestamp() <= down_before]


def _seconds(hours: str) -> int:
    with suppress(ValueError, OverflowError):
        if 1 <= (seconds := round(float(hours) * 3600)) <= YEAR_SECONDS:
            return seconds
    raise BadRequest(f"Hours: {shown(hours)} is not a number above 0 and up to 8760")
