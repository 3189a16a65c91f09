"""A batch: the work of one transaction, and what came of it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from duecall.domain.admission import ROUND
from duecall.domain.sender_room import MOST_AHEAD, QUICK_MS, jobs_ahead
from duecall.engine.own_attempts import OwnAttempts
from duecall.engine.waiting_calls import CallGroup
from duecall.store.drivers.base import Commit
from duecall.store.ops.claim import Claimant
from duecall.store.tables.running import EndedAttempt
from duecall.store.writer import Done, Work

_ROUNDS_PER_BATCH = 8
_LEAST_ROUND = 8


@dataclass(slots=True)
class Batch:
    """Outcomes to record, calls to answer, and the projects whose due work is to be done."""

    ended: list[EndedAttempt] = field(default_factory=list)
    groups: list[CallGroup] = field(default_factory=list)
    claiming: list[int] = field(default_factory=list)
    done: dict[int, Done] = field(default_factory=dict)
    commit: Commit = field(default_factory=Commit)
    began: float = 0
    """On `time.perf_counter`."""

    def __bool__(self) -> bool:
        return bool(self.ended or self.groups or self.claiming)

    def project_ids(self) -> set[int]:
        ids = {ended.attempt.project_id for ended in self.ended}
        return ids.union(self.claiming, [group.project_id for group in self.groups])

    def work(self, node_id: int, attempts: OwnAttempts, claims_ahead: bool) -> dict[int, Work]:
        """Returns each project's work. The more projects claim, the smaller each one's round is."""
        work: defaultdict[int, Work] = defaultdict(Work)
        room, sharers = attempts.room(), max(len(self.claiming), 1)
        size = min(max(ROUND * _ROUNDS_PER_BATCH // sharers, _LEAST_ROUND), ROUND)
        for number in self.claiming:
            work[number].claimant = Claimant(node_id, room, attempts.shares[number], size)
        for ended in self.ended:
            work[ended.attempt.project_id].ended_attempts.append(ended)
        for group in self.groups:
            work[group.project_id].calls += group.calls
        for one in work.values() if claims_ahead and self.ended else ():
            if one.claimant and (quick := _quick_origins(one.ended_attempts)):
                most = MOST_AHEAD // (sharers * len(quick))
                one.claimant.ahead = {origin: jobs_ahead(n, most) for origin, n in quick.items()}
        return work

    def take_out(self, project_id: int) -> "Batch":
        """Removes a project's work, and returns its outcomes and calls."""
        own = Batch(
            [ended for ended in self.ended if ended.attempt.project_id == project_id],
            [group for group in self.groups if group.project_id == project_id],
        )
        self.ended = [ended for ended in self.ended if ended.attempt.project_id != project_id]
        self.groups = [group for group in self.groups if group.project_id != project_id]
        self.claiming = [number for number in self.claiming if number != project_id]
        return own

    def split(self) -> list["Batch"]:
        """Returns smaller batches with the same work in order, or none if it is one piece."""
        kinds = [Batch(ended=self.ended), Batch(groups=self.groups), Batch(claiming=self.claiming)]
        if sum(map(bool, kinds)) > 1:
            return [kind for kind in kinds if kind]
        groups = [replace(group, calls=[call]) for group in self.groups for call in group.calls]
        half = (len(self.ended) + len(groups) + len(self.claiming)) // 2
        sides = (slice(half), slice(half, None)) if half else ()
        return [Batch(self.ended[side], groups[side], self.claiming[side]) for side in sides]


def _quick_origins(ended_attempts: list[EndedAttempt]) -> Counter[str]:
    """Counts, by origin, the attempts that were answered quickly."""
    return Counter(
        [
            ended.attempt.origin
            for ended in ended_attempts
            if ended.outcome.http_status and ended.outcome.duration_ms <= QUICK_MS
        ]
    )
