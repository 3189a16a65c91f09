"""One round of claiming: which due jobs start, and where the other lanes wait."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from duecall.domain.gate import WIDE_OPEN, Gate, Gatekeeper
from duecall.domain.lane import UNPARKED, Lane
from duecall.domain.when import LAST_INSTANT

ROUND = 128
"""About how many jobs, lanes and gates one round deals with."""

Entry = tuple[int, int]
"""A waiting job: when it is due, and its id."""


class _GateInRound:
    """A gate during a round."""

    __slots__ = ("gate", "horizon", "ordered", "passed", "room")

    def __init__(self, gate: Gate, room: int) -> None:
        self.gate, self.room, self.passed = gate, room, 0
        self.ordered = gate.keeps_order and (room < WIDE_OPEN or gate.oldest is not None)
        self.horizon = LAST_INSTANT
        """A job that fell due after this would overtake one that the round has not seen."""


class Admission:
    """Ask `wanted` how many jobs to read from each lane, and hand those to `admit`.

    The lanes and gates are changed in place. Afterwards each lane is unparked, or parked on a gate
    that has a time to be looked at again or waits for an event that will give it one.
    """

    def __init__(
        self,
        keeper: Gatekeeper,
        lanes: Sequence[Lane],
        gates: Mapping[str, Gate],
        woken: Collection[str],
        unseen_from: int = LAST_INSTANT,
    ) -> None:
        self._keeper, self._lanes = keeper, lanes
        self._gates = {
            name: _GateInRound(gate, keeper.opening(gate).room) for name, gate in gates.items()
        }
        self._routes = {
            lane.id: [self._gates[name] for name in keeper.gates_of(lane)] for lane in lanes
        }
        self._shares: dict[int, int] = {}
        for name, gate_in_round in self._gates.items():
            if gate_in_round.ordered:
                still_parked = gate_in_round.gate.oldest if name in woken else None
                gate_in_round.horizon = min(unseen_from, still_parked or LAST_INSTANT)

    def wanted(self) -> list[tuple[Lane, int]]:
        """Each lane's share, and one more job, which says when the lane is due next."""
        movable = [lane for lane in self._lanes if self._obstacle(lane) is None]
        movable.sort(key=lambda lane: lane.due_at or 0)
        for position, lane in enumerate(movable, 1):
            route = self._routes[lane.id]
            # Behind a policy the oldest lanes may own the whole round, so read deeper into those.
            sharers = (
                position if any(gate_in_round.ordered for gate_in_round in route) else len(movable)
            )
            self._shares[lane.id] = min(max(ROUND // sharers, 1), *[p.room for p in route])
        return [(lane, self._shares[lane.id] + 1) for lane in movable]

    def admit(self, heads: Mapping[int, Sequence[Entry]]) -> dict[int, Sequence[Entry]]:
        """The jobs that start now, by lane."""
        taken = self._take(heads)
        for lane in self._lanes:
            if lane.id in self._shares:
                rest = heads.get(lane.id, ())[taken[lane.id] :]
                lane.due_at = rest[0][0] if rest else None
            obstacle, lane.parked_on = self._obstacle(lane), UNPARKED
            if obstacle and lane.due_at is not None and lane.due_at <= self._keeper.now:
                obstacle.park(lane, lane.due_at)
        self._settle_gates(taken.total())
        return {lane_id: heads[lane_id][:count] for lane_id, count in taken.items()}

    def _take(self, heads: Mapping[int, Sequence[Entry]]) -> Counter[int]:
        """Lanes take turns, except that those behind a policy go strictly by age."""
        now, turns = self._keeper.now, []
        for lane_id, entries in heads.items():
            by_age = any(gate_in_round.ordered for gate_in_round in self._routes[lane_id])
            turns += [
                (1 if by_age else rank, due_at, job_id, rank, lane_id)
                for rank, (due_at, job_id) in enumerate(entries)
                if due_at <= now
            ]
        turns.sort()
        taken = dict.fromkeys(heads, 0)
        room = self._keeper.room // 2 + 1
        for _, due_at, _, rank, lane_id in turns:
            if rank != taken[lane_id] or not room:
                continue
            route = self._routes[lane_id]
            for gate_in_round in route:
                if gate_in_round.passed >= gate_in_round.room or due_at > gate_in_round.horizon:
                    break
            else:
                if rank < self._shares[lane_id]:
                    taken[lane_id] += 1
                    room -= 1
                    for gate_in_round in route:
                        gate_in_round.passed += 1
                else:  # Only the size of the round stops this job: none may overtake it.
                    for gate_in_round in route:
                        if gate_in_round.ordered:
                            gate_in_round.horizon = due_at
        return +Counter(taken)

    def _obstacle(self, lane: Lane) -> Gate | None:
        """A gate that is shut, or at which a lane that has not queued yet finds older ones."""
        for gate_in_round in self._routes[lane.id]:
            gate = gate_in_round.gate
            if gate_in_round.passed >= gate_in_round.room:
                return gate
            queued = (
                gate_in_round.ordered and gate.oldest is not None and lane.parked_on == UNPARKED
            )
            if queued and (gate.oldest or 0) < (lane.due_at or 0):
                return gate
        return None

    def _settle_gates(self, started: int) -> None:
        keeper = self._keeper
        passed = Counter(
            {name: gate_in_round.passed for name, gate_in_round in self._gates.items()}
        )
        keeper.running, keeper.room = passed + Counter(keeper.running), keeper.room - started
        for gate_in_round in self._gates.values():
            gate = gate_in_round.gate
            if gate_in_round.passed:
                keeper.stamp(gate, gate_in_round.passed)
            if gate.oldest is None:
                gate.due_at = gate.reason = None
            else:
                opening = keeper.opening(gate)
                gate.due_at = keeper.now if opening.room else opening.reopens_at
                gate.reason = opening.reason
