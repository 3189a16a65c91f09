"""Says why a due job has not started."""

from collections.abc import Mapping

from duecall.domain.gate import CAPACITY, OUTAGE, Gate, Gatekeeper
from duecall.domain.lane import Lane
from duecall.shapes.triggers import WaitingOn

_LIMIT_BY_REASON = {
    "paused": "paused",
    "rate_limit": "rate_limit",
    "concurrency": "max_concurrency",
}


def waiting_on(keeper: Gatekeeper, lane: Lane, gates: Mapping[str, Gate]) -> WaitingOn:
    """Returns what holds a lane's due jobs: a shut gate, else the queue at its tightest one."""
    openings = [(keeper.opening(gates[name]), name) for name in keeper.gates_of(lane)]
    opening, name = min(openings, key=lambda o: (o[0].reason != "paused", o[0].room))
    reason = opening.reason or "capacity"
    if name.startswith(CAPACITY):
        return WaitingOn(reason, origin=lane.origin, limit=keeper.most_open(gates[name]))
    if name.startswith(OUTAGE):
        return WaitingOn(reason, origin=lane.origin)
    return WaitingOn(
        reason, tag=name, policy=keeper.policies.source(name, _LIMIT_BY_REASON[reason])
    )
