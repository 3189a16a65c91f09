"""The form that schedules a trigger. It costs a unit of quota, as `/schedule` does."""

from dataclasses import dataclass

from starlette.responses import Response

from duecall.api.endpoints.generators import list_generators
from duecall.api.reading.incoming import fingerprint
from duecall.api.reading.items import draft_of
from duecall.dashboard.curl import curl_command
from duecall.dashboard.phrases import LABELS
from duecall.dashboard.routing import page
from duecall.dashboard.trigger_form import item_of, times_of
from duecall.dashboard.visit import Visit
from duecall.domain.ids import public_id
from duecall.domain.intake import METHODS, check_expiry
from duecall.domain.job import expiry
from duecall.domain.rule import Rule, stored_rule
from duecall.domain.trigger import Draft
from duecall.domain.units import DAY_MS
from duecall.errors import BadRequest, PayloadTooLarge
from duecall.shapes.base import Instant
from duecall.shapes.policies import Retry
from duecall.shapes.queries import GeneratorFilter, Paging
from duecall.shapes.triggers import Generator, Item
from duecall.store.commands import Schedule

_PREVIEWED = 5


@page("GET", "/ui/schedule", needs="schedule")
async def form(visit: Visit) -> Response:
    next_week = Instant.at(visit.backend.clock.now() + 7 * DAY_MS).text[:10]
    return await visit.page(
        "schedule.html", methods=METHODS, example_date=next_week, default_retry=Retry()
    )


@page("POST", "/ui/schedule", needs="schedule")
async def schedule(visit: Visit) -> Response:
    """Schedules the form's trigger. It asks first if the key is that of an active rule."""
    caller, draft = visit.caller, _draft(visit, item_of(visit))
    if (holder := await _rule_under_key(visit, draft)) and not visit.has_confirmed(holder.id):
        recurring = draft.trigger.recurring
        return await visit.ask("confirm_key.html", holder.id, generator=holder, recurring=recurring)
    if "once" in visit.fields:  # The same form, sent again after a lost reply, is the same call.
        typed = {name: value for name, value in visit.form.items() if name != "confirmed"}
        caller.idempotency_key = f"form {fingerprint(sorted(typed.items())).hex()}"
    accepted = await caller.send(Schedule(draft, None))
    section = "recurring" if accepted.kind == "generator" else "triggers"
    return visit.redirect(f"/ui/{section}/{public_id(caller.project_id, accepted.id)}")


@page("POST", "/ui/schedule/preview", needs="schedule")
async def show_preview(visit: Visit) -> Response:
    """Shows when the trigger would fire, as soon as its times can be read, and its `curl`."""
    timing, curl, problem = None, None, None
    try:
        timing = _timing(visit)
        if "url" in visit.fields:
            item = item_of(visit)
            curl = curl_command(visit.base_url, item, _draft(visit, item))
    except (BadRequest, PayloadTooLarge) as error:
        problem = error.named(LABELS).message
    return await visit.html("schedule_preview.html", timing=timing, curl=curl, problem=problem)


@dataclass(frozen=True)
class _Timing:
    """When a trigger would fire."""

    cron: Rule | None
    times: list[Instant]
    past_dated: bool
    expires_at: Instant | None
    """When the first of `times` expires."""
    ends: bool
    """Whether `expires_at` ends the whole rule, and not only its first occurrence."""


def _timing(visit: Visit) -> _Timing:
    """Reads the form's times alone, with the checks that scheduling makes."""
    draft = check_expiry(_draft(visit, times_of(visit)))
    trigger = draft.trigger
    cron = stored_rule(trigger) if trigger.recurring else None
    times = cron.upcoming(draft.at - 1, _PREVIEWED) if cron else [draft.at]
    end, first_expiry = trigger.expires_at, expiry(trigger, draft.at)
    return _Timing(
        cron=cron,
        times=[Instant.at(at) for at in times if end is None or at < end],
        past_dated=draft.past_dated,
        expires_at=None if first_expiry is None else Instant.at(first_expiry),
        ends=end is not None,
    )


async def _rule_under_key(visit: Visit, draft: Draft) -> Generator | None:
    if (key := draft.trigger.custom_key) is None:
        return None
    wanted = GeneratorFilter(status="active", custom_key=key)
    found = await list_generators(visit.caller, wanted, Paging(limit=1))
    return next(iter(found.generators), None)


def _draft(visit: Visit, item: Item) -> Draft:
    return draft_of(visit.backend.intake, item, visit.backend.clock.now())
