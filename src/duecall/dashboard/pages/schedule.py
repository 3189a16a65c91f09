"""The form that schedules a trigger. It costs a unit of quota, as `/schedule` does."""

from starlette.responses import Response

from duecall.api.endpoints.preview import preview
from duecall.api.reading.incoming import fingerprint
from duecall.api.reading.items import draft_of
from duecall.dashboard.curl import curl_command
from duecall.dashboard.retry_form import retry_of
from duecall.dashboard.routing import page
from duecall.dashboard.visit import Visit
from duecall.domain.cron import parse_cron
from duecall.domain.cron_syntax import is_cron
from duecall.domain.ids import public_id
from duecall.domain.intake import METHODS, PAST_DATED_MS, Intake
from duecall.domain.trigger import Draft
from duecall.domain.units import DAY_MS
from duecall.errors import BadRequest, PayloadTooLarge, shown
from duecall.shapes.base import Instant
from duecall.shapes.policies import Retry
from duecall.shapes.queries import PreviewQuery
from duecall.shapes.triggers import Item
from duecall.store.commands import Schedule

_LABELS = {
    "url": "URL",
    "scheduledAt": "When",
    "timezone": "Time zone",
    "customKey": "Key",
    "title": "Title",
    "tags": "Tags",
    "expiresAt": "Expires",
}


@page("GET", "/ui/schedule")
async def form(visit: Visit) -> Response:
    next_week = Instant.at(visit.backend.clock.now() + 7 * DAY_MS).text[:10]
    return await visit.page(
        "schedule.html", methods=METHODS, example_date=next_week, default_retry=Retry()
    )


@page("POST", "/ui/schedule")
async def schedule(visit: Visit) -> Response:
    caller = visit.caller
    if "once" in visit.fields:  # The same form, sent again after a lost reply, is the same call.
        caller.idempotency_key = f"form {fingerprint(visit.form).hex()}"
    accepted = await caller.send(Schedule(_draft(visit), None))
    section = "recurring" if accepted.kind == "generator" else "triggers"
    return visit.redirect(f"/ui/{section}/{public_id(caller.project_id, accepted.id)}")


@page("POST", "/ui/schedule/preview")
async def show_preview(visit: Visit) -> Response:
    """The times show as soon as they can be read, whatever else is still missing."""
    when, zone = visit.fields.get("scheduledAt", "now"), visit.fields.get("timezone")
    now = visit.backend.clock.now()
    after = now if is_cron(when) else now - PAST_DATED_MS
    query = PreviewQuery(scheduled_at=when, timezone=zone, after=Instant.at(after).text)
    times, cron, curl, problem = None, None, None, None
    try:
        times = (await preview(visit.caller, query)).next
        cron = parse_cron(when, zone) if is_cron(when) else None
        if "url" in visit.fields:
            curl = curl_command(visit.base_url, _draft(visit))
    except (BadRequest, PayloadTooLarge) as error:
        field, _, why = error.message.partition(": ")
        problem = f"{_LABELS[field]}: {why}" if field in _LABELS else error.message
    return await visit.html(
        "schedule_preview.html", times=times, cron=cron, curl=curl, problem=problem
    )


def _draft(visit: Visit) -> Draft:
    given, backend = visit.fields.get, visit.backend
    item = Item(
        url=given("url", ""),
        method=given("method", "POST"),
        headers=_headers(given("headers", "")),
        # Browsers may send a text area's line breaks as CRLF, though nobody typed that.
        body_base64=visit.form.get("body", "").replace("\r\n", "\n").encode(),
        scheduled_at=given("scheduledAt", "now"),
        timezone=given("timezone"),
        custom_key=given("customKey"),
        title=given("title"),
        tags=tuple(given("tags", "").split(",")),
        run_missed=bool(given("runMissed")),
        retry=retry_of(visit.fields) if given("ownRetry") else None,
        expires_at=given("expiresAt"),
    )
    return draft_of(Intake(backend.settings, backend.guard, _LABELS), item, backend.clock.now())


def _headers(text: str) -> dict[str, str | list[str]]:
    values: dict[str, list[str]] = {}
    for line in filter(str.strip, text.replace("\r\n", "\n").split("\n")):
        name, colon, value = line.partition(":")
        if not colon:
            raise BadRequest(f"Headers: {shown(line)} has no colon; write each as Name: value")
        values.setdefault(name.strip().lower(), []).append(value)
    return dict(values)
