"""This node's attempts, from when they are claimed until their outcomes are handed to a batch."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable

from duecall.domain.attempt import INTERRUPTED, Outcome
from duecall.domain.sender_room import (
    BATCH_BYTES,
    MEMORY_BYTES,
    SMALL_JOB_BYTES,
    SenderRoom,
    SenderShare,
)
from duecall.store.ops.claim import Claimed
from duecall.store.tables.running import AttemptKey, EndedAttempt, RunningAttempt

_MOST_PER_BATCH = 2048


class OwnAttempts:
    """Knows what the sender has, and so how much more it can take."""

    def __init__(self, most_in_flight: int) -> None:
        self._most_in_flight = most_in_flight
        self.running: dict[AttemptKey, RunningAttempt] = {}
        self.ended: deque[EndedAttempt] = deque()
        """Those whose outcomes are not in a batch yet."""
        self._put_off: list[EndedAttempt] = []
        """Those that `take_ended` has passed over, because their project was set aside."""
        self.shares: defaultdict[int, SenderShare] = defaultdict(SenderShare)
        """What each project has in the sender."""
        self._large_sizes: dict[AttemptKey, int] = {}
        self._ages: dict[AttemptKey, float] = {}
        self._abandoned: set[AttemptKey] = set()

    @property
    def free_slots(self) -> int:
        return self._most_in_flight - len(self.running)

    def room(self) -> SenderRoom:
        """Returns what the next batch may claim."""
        return SenderRoom(self.free_slots, MEMORY_BYTES - sum(self._large_sizes.values()))

    def start(self, claimed: Claimed) -> None:
        """Notes attempts that have been claimed for the sender."""
        project_id = claimed.claim.project_id
        self.running.update({(project_id, attempt.id): attempt for attempt in claimed.attempts})
        share = self.shares[project_id]
        share.attempts += len(claimed.attempts)
        for attempt in claimed.claim.attempts:
            if (size := len(attempt.definition) + len(attempt.body)) > SMALL_JOB_BYTES:
                self._large_sizes[project_id, attempt.execution_id] = size
                share.large_bytes[attempt.origin] += size

    def take_back(self, claimed: Claimed) -> None:
        """Undoes `start`, for a batch that failed."""
        for attempt in claimed.attempts:
            self._release((attempt.project_id, attempt.id))

    def end(self, outcomes: Iterable[Outcome], now: int) -> None:
        """Notes outcomes. One for an attempt that has ended already is ignored."""
        for outcome in outcomes:
            if attempt := self._release((outcome.project_id, outcome.execution_id)):
                self.ended.append(EndedAttempt(attempt, outcome, max(now, attempt.started_at)))

    def _release(self, key: AttemptKey) -> RunningAttempt | None:
        if attempt := self.running.pop(key, None):
            share = self.shares[attempt.project_id]
            share.attempts -= 1
            if self._large_sizes and (size := self._large_sizes.pop(key, 0)):
                share.large_bytes[attempt.origin] -= size
            if not share.attempts:
                share.large_bytes.clear()
        return attempt

    def take_ended(self, most_projects: int, set_aside: Collection[int]) -> list[EndedAttempt]:
        """Returns the attempts that ended first, as many as one batch may record.

        Those of the projects that are set aside are put off until `requeue_put_off`.
        """
        if set_aside:
            self._put_off += [e for e in self.ended if e.attempt.project_id in set_aside]
            self.ended = deque(e for e in self.ended if e.attempt.project_id not in set_aside)
        taken: list[EndedAttempt] = []
        projects, room = set(), BATCH_BYTES
        while self.ended and room > 0 and len(taken) < _MOST_PER_BATCH:
            projects.add(self.ended[0].attempt.project_id)
            if len(projects) > most_projects:
                break
            taken.append(ended := self.ended.popleft())
            room -= len(ended.outcome.response_body or b"")
        return taken

    def requeue_put_off(self) -> None:
        """Puts the outcomes that were put off first in line."""
        self.ended.extendleft(reversed(self._put_off))
        self._put_off.clear()

    def interrupt(self, attempts: Iterable[RunningAttempt], now: int) -> None:
        """Ends attempts that nobody will finish, whether they are this node's or a dead one's."""
        for attempt in list(attempts):
            self._release((attempt.project_id, attempt.id))
            duration_ms = max(now - attempt.started_at, 0)
            outcome = Outcome(attempt.project_id, attempt.id, duration_ms, failure=INTERRUPTED)
            self.ended.append(EndedAttempt(attempt, outcome, attempt.started_at + duration_ms))

    def abandon(self, attempt: RunningAttempt) -> None:
        """Remembers an attempt whose outcome cannot be stored, so that it is not sent again."""
        self._abandoned.add((attempt.project_id, attempt.id))

    def known(self) -> set[AttemptKey]:
        """Returns all attempts that this node knows of. Call it when no batch is under way."""
        ended = [(e.attempt.project_id, e.attempt.id) for e in (*self.ended, *self._put_off)]
        return {*self.running, *ended, *self._abandoned}

    def return_unsent(self, strays: Iterable[RunningAttempt], now: int) -> None:
        """Ends as unsent the attempts that a commit claimed although it seemed to fail."""
        self.ended += [
            EndedAttempt(attempt, Outcome(attempt.project_id, attempt.id, 0, unsent=True), now)
            for attempt in strays
        ]

    def overdue(self, elapsed: float, patience: float) -> list[RunningAttempt]:
        """Ages the attempts by `elapsed` seconds, and returns those well past their timeouts."""
        self._ages = {key: self._ages.get(key, 0) + elapsed for key in self.running}
        return [
            attempt
            for key, attempt in self.running.items()
            if self._ages[key] > attempt.timeout_ms / 1000 + patience + elapsed
        ]
