"""The dispatcher: it gathers calls, outcomes and due projects into batches for the writer."""

import logging
import math
import secrets
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from random import Random

from duecall.clock import Clock
from duecall.domain.attempt import Claim, Failure, Outcome
from duecall.domain.gate import project_room
from duecall.domain.project import earliest
from duecall.engine.event_log import EventLog
from duecall.errors import InternalError, Unavailable
from duecall.settings import Settings
from duecall.store.commands import COMMIT_BUCKETS, Answer, Call, Inspect, NodeReport
from duecall.store.drivers.base import Database
from duecall.store.tables import projects
from duecall.store.tables.running import EndedAttempt, RunningAttempt
from duecall.store.writer import Done, Work, Writer, answer, refusal

log = logging.getLogger(__name__)

_REST_SECONDS = 0.2
_CALM_SECONDS = 2.0
_PROJECTS_PER_BATCH = 128
_NOT_RECORDED = Failure(
    "unknown", "ERR_NOT_RECORDED", "The outcome could not be stored [ERR_NOT_RECORDED]"
)

_Committed = tuple[int, list[Answer], Claim | None]
"""A project, the replies to its calls, and what was claimed for it."""


class Dispatcher:
    """It does no waiting and no sending of its own, so that a test can drive it step by step."""

    def __init__(
        self, db: Database, settings: Settings, clock: Clock, random: Random | None = None
    ) -> None:
        self.db, self.settings, self.clock = db, settings, clock
        self.node_id = secrets.randbits(62)
        self.running_attempts: dict[tuple[int, int], RunningAttempt] = {}
        """This node's attempts, by project and execution, until they have ended."""
        self.ended_attempts: list[EndedAttempt] = []
        """Outcomes that are not written yet."""
        self.lease = 0.0
        """On `time.monotonic`: until then no other node can take this one for dead."""
        self.draining = False
        self.trouble: Unavailable | None = None
        self.in_doubt = False
        """A commit that may have claimed jobs failed in a way that does not say if it did."""
        self.event_log = EventLog()
        self._writer = Writer(db, settings, clock, self.node_id, random or Random())
        self._held: Counter[int] = Counter()
        self._due_times_by_project: dict[int, tuple[int | None, int | None]] = {}
        self._rest_until = 0.0
        self._commits, self._commit_seconds = [0] * (len(COMMIT_BUCKETS) + 1), 0.0

    def refresh_due_times(self, until: int) -> None:
        """In a transaction: learn of work that was there before this node, or came by another."""
        for project_id, due_at, timers_at in projects.due_times(self.db, until):
            self._due_times_by_project[project_id] = (due_at, timers_at)

    def forget_distant_due_times(self, until: int) -> None:
        """Each step reads it all. Only for a caller that will refresh it before `until`."""
        entries = self._due_times_by_project.items()
        self._due_times_by_project = {
            project: ats for project, ats in entries if (earliest(*ats) or 0) <= until
        }

    def next_due(self) -> int | None:
        """When `step` has something to do, if no call or outcome comes first."""
        return min((at for at, _ in self._due_times()), default=None)

    def seconds_to_wait(self) -> float:
        due = 0 if self.ended_attempts else self.next_due()
        wait = math.inf if due is None else due / 1000 - self.clock.seconds()
        return max(wait, self._rest_until - time.monotonic(), 0)

    def note_outcomes(self, outcomes: Iterable[Outcome]) -> None:
        now = self.clock.now()
        for outcome in outcomes:
            if flight := self.running_attempts.pop(
                (outcome.project_id, outcome.execution_id), None
            ):
                self._held[flight.project_id] -= 1
                self.ended_attempts.append((flight, outcome, max(now, flight.started_at)))

    def step(self, calls: Sequence[Call] = ()) -> tuple[list[Answer], list[Claim]]:
        """One batch. Returns a reply to each call, in order, and the attempts to send now."""
        batch = self._gather(calls)
        replies: defaultdict[int, list[Answer]] = defaultdict(list)
        claims = []
        try:
            for project_id, some, claim in self._commit(batch):
                replies[project_id] += some
                if claim:
                    claims.append(claim)
        except Unavailable as error:
            # Recording twice is harmless, so outcomes wait for the next try. Calls are not tried
            # again, since they may have been stored.
            self.ended_attempts += [
                ended_attempt for work in batch.values() for ended_attempt in work.ended_attempts
            ]
            for project_id, work in batch.items():
                replies[project_id] += [refusal(error)] * len(work.calls)
        queues = {project_id: iter(some) for project_id, some in replies.items()}
        return [
            self._report() if type(call.command) is Inspect else next(queues[call.project_id])
            for call in calls
        ], claims

    def fail(self, error: Unavailable) -> None:
        if self.trouble is None:
            log.error("%s", error)
        self.trouble, self._rest_until = error, time.monotonic() + _REST_SECONDS

    def recover(self) -> None:
        """A heartbeat may still fit on a full disk, so all must have been well for a while."""
        if self.trouble is not None and time.monotonic() > self._rest_until + _CALM_SECONDS:
            log.info("The database works again")
            self.trouble = None

    def _is_claiming(self) -> bool:
        return not self.draining and time.monotonic() < self.lease

    def _due_times(self) -> Iterator[tuple[int, int]]:
        free = self.settings.max_in_flight - len(self.running_attempts)
        for project_id, (due_at, timers_at) in (
            self._due_times_by_project.items() if self._is_claiming() else ()
        ):
            if not project_room(free, self._held[project_id]):
                due_at = None
            if (at := earliest(due_at, timers_at)) is not None:
                yield at, project_id

    def _gather(self, calls: Sequence[Call]) -> dict[int, Work]:
        batch: defaultdict[int, Work] = defaultdict(Work)
        for call in calls:
            if type(call.command) is not Inspect:
                batch[call.project_id].calls.append(call)
        for ended_attempt in self.ended_attempts:
            batch[ended_attempt[0].project_id].ended_attempts.append(ended_attempt)
        self.ended_attempts = []
        if self._is_claiming():
            now, by_need = self.clock.now(), self._held.__getitem__
            due = sorted((project for at, project in self._due_times() if at <= now), key=by_need)
            for project_id in {*batch, *due[:_PROJECTS_PER_BATCH]}:
                batch[project_id].held = self._held[project_id]
            return {project_id: batch[project_id] for project_id in sorted(batch, key=by_need)}
        return batch

    def _commit(self, batch: dict[int, Work]) -> Iterator[_Committed]:
        if not batch:
            return
        if self.trouble and time.monotonic() < self._rest_until:
            raise Unavailable(self.trouble.message)
        try:
            yield from self._write(batch)
        except Unavailable:
            raise
        except Exception:
            # It was rolled back. Piece by piece, the fault fails nothing but itself.
            for project_id, work in batch.items():
                pieces = [
                    Work(ended_attempts=[ended_attempt]) for ended_attempt in work.ended_attempts
                ]
                pieces += [Work(calls=[call]) for call in work.calls]
                for piece in [*pieces, Work(held=work.held)]:
                    yield self._write_alone(project_id, piece)

    def _write_alone(self, project_id: int, piece: Work) -> _Committed:
        try:
            return self._write({project_id: piece})[0]
        except Unavailable:
            raise
        except Exception:
            log.exception("A change could not be made")
        for flight, outcome, at in piece.ended_attempts:
            if outcome.failure != _NOT_RECORDED:
                bare = Outcome(project_id, flight.id, outcome.duration_ms, failure=_NOT_RECORDED)
                self.ended_attempts.append((flight, bare, at))
        if piece.held is not None:
            self._due_times_by_project.pop(project_id, None)  # The next heartbeat brings it back.
        fault = InternalError("The call failed inside duecall, and changed nothing")
        return project_id, [refusal(fault) for _ in piece.calls], None

    def _write(self, batch: dict[int, Work]) -> list[_Committed]:
        began = time.perf_counter()
        try:
            done = self._writer.commit(
                batch, self.settings.max_in_flight - len(self.running_attempts)
            )
        except Unavailable as error:
            self.in_doubt = True
            self.fail(error)
            raise
        seconds = time.perf_counter() - began
        self._commits[bisect_left(COMMIT_BUCKETS, seconds)] += 1
        self._commit_seconds += seconds
        return [self._follow_up(result) for result in done.values()]

    def _follow_up(self, done: Done) -> _Committed:
        project = done.project
        if project.due_at is None and project.timers_at is None:
            self._due_times_by_project.pop(project.id, None)
        else:
            self._due_times_by_project[project.id] = (project.due_at, project.timers_at)
        if done.claim:
            done.claim.start_by = self.lease
            self.running_attempts.update(
                {(project.id, flight.id): flight for flight in done.running_attempts}
            )
            self._held[project.id] += len(done.running_attempts)
        self.event_log.note(project.name, project.events)
        return project.id, done.replies, done.claim

    def _report(self) -> Answer:
        healthy = self.trouble is None and self._is_claiming()
        return answer(
            NodeReport(healthy, len(self.running_attempts), self._commits, self._commit_seconds)
        )
