"""The batches that are being written: their answers go out in order, once they have committed."""

import logging
import time
from collections import deque
from collections.abc import Callable

from duecall.domain.attempt import Claim, Failure, Outcome
from duecall.domain.ids import public_id
from duecall.engine.batch import Batch
from duecall.engine.event_log import EventLog
from duecall.engine.health import Health
from duecall.engine.own_attempts import OwnAttempts
from duecall.engine.side_writer import SideWriter
from duecall.engine.timetable import Timetable
from duecall.errors import DuecallError, InternalError, Unavailable
from duecall.store.drivers.base import Commit, Database, Locking, Occupied, Stale
from duecall.store.tables.running import EndedAttempt
from duecall.store.writer import Writer

log = logging.getLogger(__name__)

_MOST_UNDER_WAY = 6
_NOT_RECORDED = Failure(
    "unknown", "ERR_NOT_RECORDED", "The outcome could not be stored [ERR_NOT_RECORDED]"
)


class Commits:
    """Starts batches, and sees each through to its answers.

    Across a network a batch is started while the ones before it still commit. One that fails is
    dealt with when all have ended:

    - If it was `Stale`, it is done again.
    - If a project was `Occupied`, the side writer waits for that, and the rest is done again.
    - If the database was unavailable, it may have committed. Its calls get a 503, and are not
      repeated. Its outcomes wait for the next try, since recording twice is harmless. Its
      claims are not sent, and if they were stored, a heartbeat returns them to the queue.
    - After any other error it is done again in halves, until only the faulty piece fails.
    """

    def __init__(
        self,
        db: Database,
        writer: Writer,
        node_id: int,
        attempts: OwnAttempts,
        timetable: Timetable,
        health: Health,
    ) -> None:
        self._db, self._writer, self._node_id = db, writer, node_id
        self._attempts, self._timetable, self._health = attempts, timetable, health
        self._under_way: deque[Batch] = deque()
        self.on_settled: Callable[[list[Claim]], None] = lambda claims: None
        self.event_log = EventLog()
        self.side_writer: SideWriter | None = None
        """Without one, all projects wait while any node writes a heavy call."""
        self.claims_ahead = False
        """The sender can hold jobs until a slot is free, so more than those may be claimed."""

    def __bool__(self) -> bool:
        return bool(self._under_way)

    def cost_of_last(self) -> int:
        """Returns how much the calls of the newest batch under way cost, or 0 if there is none."""
        return sum(group.cost for group in self._under_way[-1].groups) if self._under_way else 0

    def has_room(self) -> bool:
        return len(self._under_way) < _MOST_UNDER_WAY

    def start(self, batch: Batch) -> None:
        """Writes a batch, and does not wait for its commit."""
        self._write(batch, self._locking)
        self._under_way.append(batch)
        batch.commit.on_end = self._deliver_committed
        self.settle(wait=False)

    def settle(self, *, wait: bool) -> None:
        """Deals with the batches that have ended. With `wait`, that is all of them."""
        self._db.receive_commits(wait=wait)
        self._deliver_committed()
        if any(batch.commit.error for batch in self._under_way):
            self._db.receive_commits(wait=True)
            batches, self._under_way = self._under_way, deque()
            for batch in batches:
                if batch.commit.error:
                    self._undo(batch)
            for batch in batches:
                if batch.commit.error:
                    self._move_aside(batch)
                self._finish(batch, self._locking)

    def settle_aside(self, *, wait: bool) -> bool:
        """Deals with the side writer's batch if that has ended, and returns whether it has."""
        if not self.side_writer or not (ended := self.side_writer.take_ended(wait=wait)):
            return False
        project_id, batch = ended
        self._writer.ledgers.forget([project_id])
        if isinstance(error := batch.commit.error, Unavailable):
            # It may only have waited too long for a lock. The main writer will notice an outage.
            log.warning("%s", error, extra={"project": public_id(project_id, 0)})
            self._attempts.ended += batch.ended
            self._refuse(batch, error)
        elif error:
            self.settle(wait=True)
            self._finish(batch, "plain")
        else:
            self._timetable.update(done.due_times for done in batch.done.values())
            self._deliver(batch)
        return True

    @property
    def _locking(self) -> Locking:
        """How a batch takes its locks. It gives way if it can, and if another node may be heavy."""
        return "giving way" if self.side_writer and self._writer.ledgers.has_peers else "plain"

    def _write(self, batch: Batch, locking: Locking) -> None:
        """Has the writer do a batch. Later ones count on its claims before it has committed."""
        batch.began, batch.done = time.perf_counter(), {}
        if self._health.is_resting():
            batch.commit = Commit(ended=True, error=self._health.outage)
            return
        work = batch.work(self._node_id, self._attempts, self.claims_ahead)
        try:
            batch.done, batch.commit = self._writer.write(work, locking)
        except Exception as error:
            batch.commit = Commit(ended=True, error=error)
        for done in batch.done.values():
            self._timetable.update([done.due_times])
            if done.claimed:
                self._attempts.start(done.claimed)

    def _undo(self, batch: Batch) -> None:
        """Takes back what this node had assumed of a batch that failed: ledgers and claims."""
        self._writer.ledgers.forget(batch.project_ids())
        for done in batch.done.values():
            if done.claimed:
                self._attempts.take_back(done.claimed)

    def _deliver_committed(self) -> None:
        under_way = self._under_way
        while under_way and under_way[0].commit.ended and not under_way[0].commit.error:
            self._deliver(under_way.popleft())

    def _deliver(self, batch: Batch) -> None:
        """Hands out the answers and the claims of a batch that has committed."""
        self._health.note_commit(time.perf_counter() - batch.began)
        for group in batch.groups:
            answers, count = batch.done[group.project_id].answers, len(group.calls)
            group.reply_to(group.project_id, answers[:count])
            del answers[:count]
        for done in batch.done.values():
            self.event_log.note(done.project_name, done.events)
        self.on_settled([done.claimed.claim for done in batch.done.values() if done.claimed])

    def _finish(self, batch: Batch, locking: Locking) -> None:
        """Answers a batch that has ended, or repeats it if it failed. No other may be under way."""
        error = batch.commit.error
        if error is None:
            self._deliver(batch)
        elif isinstance(error, Unavailable):
            if error is not self._health.outage:
                self._health.note_outage(error)
            self._attempts.ended += batch.ended
            self._refuse(batch, error)
        elif isinstance(error, Occupied) and self.side_writer:
            self.side_writer.add(error.project_id, batch.take_out(error.project_id), "plain")
            self._repeat(batch, locking)
        elif pieces := [batch] if isinstance(error, Stale) else batch.split():
            for piece in pieces:
                self._repeat(piece, locking)
        else:
            log.error("A change could not be made", exc_info=error)
            self._give_up(batch)

    def _repeat(self, batch: Batch, locking: Locking) -> None:
        """Does a batch again, and waits for it."""
        if locking == "giving way":
            self._move_aside(batch)
        if batch:
            self._write(batch, locking)
            self._db.receive_commits(wait=True)
            if batch.commit.error:
                self._undo(batch)
            self._finish(batch, locking)

    def _move_aside(self, batch: Batch) -> None:
        """Has the work of projects that were just set aside follow their earlier work."""
        if self.side_writer:
            for project_id in batch.project_ids() & self.side_writer.project_ids():
                self.side_writer.add(project_id, batch.take_out(project_id), "plain")

    def _give_up(self, piece: Batch) -> None:
        """Gives up a batch of one piece that keeps failing.

        A call gets an error, an outcome is recorded as a bare failure, and a project's claims are
        left until the next heartbeat.
        """
        for ended in piece.ended:
            attempt, outcome = ended.attempt, ended.outcome
            if outcome.failure != _NOT_RECORDED:
                bare = Outcome(attempt.project_id, attempt.id, 0, failure=_NOT_RECORDED)
                self._attempts.ended.append(EndedAttempt(attempt, bare, ended.ended_at))
            else:
                self._attempts.abandon(attempt)
        for project_id in piece.claiming:
            self._timetable.drop(project_id)  # The next heartbeat brings it back.
            self._health.note_obstacle(f"claims fail for the project {public_id(project_id, 0)}")
        self._refuse(piece, InternalError("The call failed inside duecall, and changed nothing"))

    def _refuse(self, batch: Batch, error: DuecallError) -> None:
        for group in batch.groups:
            group.reply_to(group.project_id, [error.pack()] * len(group.calls))
        self.on_settled([])
