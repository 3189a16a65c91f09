"""Which policies apply to a trigger."""

from collections.abc import Iterable
from typing import TypeVar

import msgspec

from duecall.domain.alerts import ALERT_TAG
from duecall.domain.retry import as_retry, most_defensive
from duecall.shapes.policies import RateLimit, Retry, RetryPolicy, RetryPolicyPatch, TagPolicy
from duecall.shapes.triggers import AppliedRetry

DEFAULT_TIMEOUT_MS = 300_000

# Alerts are jobs, and this keeps even their retries to one a minute.
_ALERT_POLICY = TagPolicy(tag=ALERT_TAG, rate_limit=RateLimit(1, 60), request_timeout_seconds=30)

P = TypeVar("P", bound=RetryPolicy)


class TagPolicies:
    """A project's tag policies."""

    def __init__(self, policies: Iterable[TagPolicy]) -> None:
        self._by_tag = {policy.tag: policy for policy in (*policies, _ALERT_POLICY)}
        prefixes = {len(tag) - 1 for tag in self._by_tag if tag.endswith("*")}
        self._prefix_lengths = sorted(prefixes, reverse=True)

    def of(self, tag: str) -> TagPolicy | None:
        """The tag's own policy, or else that of the longest pattern that it matches."""
        if policy := self._by_tag.get(tag):
            return policy
        for length in self._prefix_lengths:
            if policy := self._by_tag.get(tag[:length] + "*"):
                return policy
        return None

    def across(self, tags: Iterable[str]) -> list[TagPolicy]:
        return [policy for tag in tags if (policy := self.of(tag))]

    def pause(self, tags: Iterable[str]) -> bool:
        return any(policy.paused for policy in self.across(tags))

    def retry(self, own: Retry | None, tags: Iterable[str], project: RetryPolicy) -> AppliedRetry:
        """The first of the trigger, its tags and its project that has an opinion."""
        if own is not None:
            return AppliedRetry(own, "trigger", ())
        if opinions := [p for p in self.across(tags) if p.retry_strategy != "none"]:
            merged = most_defensive([as_retry(policy) for policy in opinions])
            return AppliedRetry(merged, "tags", tuple(dict.fromkeys(p.tag for p in opinions)))
        return AppliedRetry(as_retry(project), "project", ())

    def timeout_ms(self, tags: Iterable[str]) -> int:
        timeouts = [t for p in self.across(tags) if (t := p.request_timeout_seconds) is not None]
        return round(min(timeouts) * 1000) if timeouts else DEFAULT_TIMEOUT_MS


def patched(policy: P, patch: RetryPolicyPatch, defaults: P) -> P:
    changes = {
        name: getattr(defaults, name) if value is None else value
        for name, value in msgspec.structs.asdict(patch).items()
        if value is not msgspec.UNSET
    }
    return msgspec.structs.replace(policy, **changes)
