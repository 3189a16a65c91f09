"""The outage hold's view of an origin: up, failing, down, or recovering."""

from typing import Literal

from duecall.domain.attempt import Outcome
from duecall.domain.gate import Gate
from duecall.domain.job import Hold
from duecall.domain.units import DAY_MS
from duecall.shapes.executions import ErrorKind

FAILURES_TO_OPEN = 5
NOTHING_REACHED: tuple[ErrorKind, ...] = (
    "dns",
    "connect_timeout",
    "connection_refused",
    "unreachable",
    "tls",
)
_REMEMBER_MS = 7 * DAY_MS

Verdict = Literal["down", "up", "unclear"]


def verdict(outcome: Outcome) -> Verdict:
    """Returns what an attempt says of its origin. A 500 or a timeout says neither up nor down."""
    if outcome.failure:
        return "down" if outcome.failure.kind in NOTHING_REACHED else "unclear"
    status = outcome.http_status or 0
    if status in (502, 503, 504):
        return "down"
    return "up" if status < 500 else "unclear"


def is_held(hold: Hold, once: bool, outcome: Outcome) -> bool:
    """Says whether the hold keeps a failure from counting against the job's retry policy.

    A single-attempt job asked for at most once, so only a request that never arrived is repeated.
    """
    kind = outcome.failure.kind if outcome.failure else None
    if hold == "probe":
        return not once and verdict(outcome) != "up" and kind != "invalid_request"
    if hold == "over" or verdict(outcome) != "down":
        return False
    return not once or kind in NOTHING_REACHED


def retry_alone_at(held_since: int, hold_seconds: int, failed_at: int) -> int | None:
    """Returns when to retry a held job whose origin has not failed often enough to count as down.

    Returns None once the job's hold has run out.
    """
    ends_at = held_since + hold_seconds * 1000
    if failed_at >= ends_at:
        return None
    return min(failed_at + _pause_ms(failed_at - held_since), ends_at)


def note_failure(gate: Gate, now: int) -> bool:
    """Counts a failure that says "down", and returns whether it begins an outage."""
    gate.keep_until = now + _REMEMBER_MS
    if gate.down_since is not None:
        return False
    gate.failures += 1
    if gate.failures < FAILURES_TO_OPEN:
        return False
    gate.failures, gate.down_since, gate.recovered_at, gate.probes = 0, now, 0, 0
    plan_probe(gate, now)
    gate.due_at = gate.due_at or gate.probe_at
    return True


def end(gate: Gate, now: int) -> None:
    """Takes the origin to be up again, and starts the ramp on which its jobs go out."""
    gate.down_since, gate.recovered_at = None, now
    gate.due_at = None if gate.oldest is None else now


def plan_probe(gate: Gate, now: int) -> None:
    """Sets the time of the next probe."""
    gate.probe_at = now + _pause_ms(now - (gate.down_since or now))


def _pause_ms(down_for_ms: int) -> int:
    """Returns the time between tries: 5 s at first, and 50 s after about a quarter of an hour."""
    return min(max(down_for_ms // 20, 5000), 50_000)
