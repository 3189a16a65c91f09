"""The fields of a retry policy, which three forms share."""

from collections.abc import Mapping

from duecall.dashboard.visit import shaped
from duecall.shapes.policies import Retry

_LABELS = {
    "strategy": "Backoff",
    "maxAttempts": "Attempts",
    "initialDelaySeconds": "First delay",
    "maxDelaySeconds": "Longest delay",
    "retryOn": "Retry on",
}


def retry_of(fields: Mapping[str, str]) -> Retry:
    return shaped(fields, Retry, _LABELS)
