"""Tag policies, and the project's default retry policy."""

from contextlib import suppress

from msgspec.structs import astuple, replace
from starlette.responses import Response

from duecall.api.endpoints import policies
from duecall.dashboard.retry_form import retry_of
from duecall.dashboard.routing import page
from duecall.dashboard.visit import Visit, shaped
from duecall.errors import Conflict, NotFound, shown
from duecall.shapes.policies import RateLimit, RetryPolicyPatch, TagPolicy, TagPolicyPatch

_LABELS = {
    "requestTimeoutSeconds": "Request timeout",
    "maxConcurrency": "At once",
    "count": "Rate limit",
    "perSeconds": "Rate limit's period",
}


@page("GET", "/ui/policies")
async def list_policies(visit: Visit) -> Response:
    found = await policies.list_tag_policies(visit.caller, visit.paging)
    default = await policies.get_retry_policy(visit.caller)
    return await visit.page("policies.html", found=found, default=default)


@page("POST", "/ui/policies/default")
async def save_default(visit: Visit) -> Response:
    patch = RetryPolicyPatch(*astuple(retry_of(visit.fields)))
    await policies.patch_retry_policy(visit.caller, patch)
    return await visit.done("Saved. It also applies to the triggers that already wait.")


@page("POST", "/ui/policies/preview")
async def preview(visit: Visit) -> Response:
    policy = retry_of(visit.fields)
    if "tag" in visit.form and policy.strategy == "none":
        message = "Retries are left to the trigger's other tags, or else to the project's default."
        return await visit.html("notice.html", message=message, tone="plain")
    return await visit.html("retry_preview.html", policy=policy)


@page("GET", "/ui/policies/tag")
async def tag_form(visit: Visit) -> Response:
    tag = visit.query.get("tag")
    policy = await policies.get_tag_policy(visit.caller, tag) if tag else TagPolicy(tag="")
    return await visit.page("tag_policy.html", policy=policy)


@page("POST", "/ui/policies/tag")
async def save_tag(visit: Visit) -> Response:
    """A blank field is cleared. Whether the tag is paused stays as it is."""
    fields, tag = visit.fields, visit.fields.get("tag", "")
    if "new" in fields:
        with suppress(NotFound):
            await policies.get_tag_policy(visit.caller, tag)
            raise Conflict(f"{shown(tag)} already has a policy. Edit that one.")
    limits = {name: fields[name] for name in _LABELS if name in fields}
    given = shaped(limits, TagPolicyPatch, _LABELS)
    rate = shaped({"perSeconds": "1"} | limits, RateLimit, _LABELS) if "count" in limits else None
    patch = replace(
        TagPolicyPatch(*astuple(retry_of(fields))),
        request_timeout_seconds=given.request_timeout_seconds or None,
        max_concurrency=given.max_concurrency or None,
        rate_limit=rate,
    )
    await policies.patch_tag_policy(visit.caller, tag, patch)
    return visit.redirect("/ui/policies")


@page("POST", "/ui/policies/pause")
async def pause_or_resume(visit: Visit) -> Response:
    tag, paused = visit.fields.get("tag", ""), visit.fields.get("paused") == "true"
    await policies.patch_tag_policy(visit.caller, tag, TagPolicyPatch(paused=paused))
    return await visit.done(f"{'Paused' if paused else 'Resumed'} {tag}.")


@page("POST", "/ui/policies/delete")
async def delete_tag(visit: Visit) -> Response:
    await policies.delete_tag_policy(visit.caller, visit.fields.get("tag", ""))
    return visit.redirect("/ui/policies")
