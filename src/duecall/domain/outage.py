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


def is_free(hold: Hold, once: bool, outcome: Outcome, in_outage: bool) -> bool:
    """Says whether a failed attempt goes back to waiting without counting against its policy.

    A single-attempt job asked for at most once, so only a request that never arrived is repeated.
    """
    kind = outcome.failure.kind if outcome.failure else None
    if hold == "probe":
        return not once and verdict(outcome) != "up" and kind != "invalid_request"
    if hold == "over" or not in_outage or verdict(outcome) != "down":
        return False
    return not once or kind in NOTHING_REACHED


def note_failure(gate: Gate, execution_id: int, now: int) -> list[int] | None:
    """Counts a failure. If it opens the hold, returns the earlier executions of the streak."""
    gate.keep_until = now + _REMEMBER_MS
    if gate.down_since is not None:
        return None
    earlier = [int(word) for word in gate.streak.split()]
    if len(earlier) + 1 < FAILURES_TO_OPEN:
        gate.streak += f" {execution_id}"
        return None
    gate.streak, gate.down_since, gate.recovered_at, gate.probes = "", now, 0, 0
    plan_probe(gate, now)
    return earlier


def note_recovery(gate: Gate, now: int) -> None:
    gate.down_since, gate.recovered_at = None, now
    if gate.oldest is not None:
        gate.due_at = now


def plan_probe(gate: Gate, now: int) -> None:
    """Sets the next probe: in 5 s at first, slowing to 50 s after about a quarter of an hour."""
    down_for = now - (gate.down_since or now)
    gate.probe_at = now + min(max(down_for // 20, 5000), 50_000)
