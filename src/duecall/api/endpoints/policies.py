"""Retry policies, tag policies and the outage hold."""

from duecall.api.backend.access import Caller
from duecall.api.reading.decoding import from_json
from duecall.api.reading.policies import tag_or_pattern
from duecall.api.routing import endpoint
from duecall.errors import BadRequest
from duecall.shapes.policies import (
    OutagePolicy,
    PolicyCondition,
    RetryPolicy,
    RetryPolicyPatch,
    TagPolicy,
    TagPolicyPage,
    TagPolicyPatch,
)
from duecall.shapes.queries import Paging
from duecall.store.commands import DeleteTagPolicy, PatchRetryPolicy, PatchTagPolicy, SetHold
from duecall.store.reads import project as reads

_UNCONDITIONAL = PolicyCondition()


@endpoint("GET", "/project/retry-policy", role="read")
async def get_retry_policy(caller: Caller) -> RetryPolicy:
    """Read the policy for triggers that have none of their own and none from a tag."""
    return await caller.read(reads.retry_policy)


@endpoint("PUT", "/project/retry-policy", role="admin")
async def patch_retry_policy(caller: Caller, body: RetryPolicyPatch) -> RetryPolicy:
    """Change the project's default retry policy."""
    return await caller.send(PatchRetryPolicy(body))


@endpoint("GET", "/tag-policies", role="read")
async def list_tag_policies(caller: Caller, paging: Paging) -> TagPolicyPage:
    """List tag policies, newest first."""
    return await caller.read(reads.list_tag_policies, paging)


@endpoint("GET", "/tag-policies/{tag:path}", role="read")
async def get_tag_policy(caller: Caller, tag: str) -> TagPolicy:
    """Read the policy of a tag, or of a pattern such as `tenant:*`."""
    return await caller.read(reads.get_tag_policy, tag_or_pattern(caller.backend.intake, tag))


@endpoint("PUT", "/tag-policies/{tag:path}", role="admin")
async def patch_tag_policy(caller: Caller, tag: str, body: TagPolicyPatch) -> TagPolicy:
    """Create or change a tag policy. It applies to the jobs that already wait."""
    return await caller.send(PatchTagPolicy(tag_or_pattern(caller.backend.intake, tag), body))


@endpoint("DELETE", "/tag-policies/{tag:path}", role="admin")
async def delete_tag_policy(
    caller: Caller, tag: str, condition: PolicyCondition = _UNCONDITIONAL
) -> None:
    """Remove a tag policy, which releases whatever it held back."""
    text = condition.if_unchanged
    try:
        as_read = None if text is None else from_json(text.encode(), TagPolicy)
    except BadRequest as error:
        raise BadRequest.at("ifUnchanged", f"expected the policy as read ({error})") from None
    await caller.send(DeleteTagPolicy(tag_or_pattern(caller.backend.intake, tag), as_read))


@endpoint("GET", "/project/outage-policy", role="read")
async def get_outage_policy(caller: Caller) -> OutagePolicy:
    """Read how long jobs may wait for a target that is down."""
    return await caller.read(reads.outage_policy)


@endpoint("PUT", "/project/outage-policy", role="admin")
async def set_outage_policy(caller: Caller, body: OutagePolicy) -> OutagePolicy:
    """Turn the outage hold on or off."""
    await caller.send(SetHold(body.hold_seconds))
    return body
