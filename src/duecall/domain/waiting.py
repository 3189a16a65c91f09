"""Says why a due job has not started."""

from collections.abc import Mapping

from duecall.domain.gate import CAPACITY, OUTAGE, Gate, Gatekeeper
from duecall.domain.lane import Lane
from duecall.shapes.triggers import WaitingOn


def waiting_on(keeper: Gatekeeper, lane: Lane, gates: Mapping[str, Gate]) -> WaitingOn:
    """Why a lane's due jobs have not started: a shut gate, else the queue at its tightest one."""
    openings = [(keeper.opening(gates[name]), name) for name in keeper.gates_of(lane)]
    opening, name = min(openings, key=lambda o: (o[0].reason != "paused", o[0].room))
    if name.startswith((CAPACITY, OUTAGE)):
        return WaitingOn(opening.reason or "capacity", origin=lane.origin)
    return WaitingOn(opening.reason or "capacity", tag=name)
