"""The dispatcher: it gathers calls, outcomes and due projects into batches for the writer."""

import logging
import math
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from random import Random

from duecall.clock import Clock
from duecall.domain.attempt import Claim, Outcome
from duecall.engine.batch import Batch
from duecall.engine.commits import Commits
from duecall.engine.health import Health
from duecall.engine.heartbeat import LOOK_AHEAD_MS, Beat, Heartbeat
from duecall.engine.own_attempts import OwnAttempts
from duecall.engine.timetable import Timetable
from duecall.engine.waiting_calls import BATCH_COST, ReplyTo, WaitingCalls
from duecall.errors import Unavailable
from duecall.settings import Settings
from duecall.store.answering import answer
from duecall.store.commands import NODE, Answer, Call, NodeReport
from duecall.store.drivers.base import Database
from duecall.store.migrations import Superseded, require_current
from duecall.store.writer import Writer

log = logging.getLogger(__name__)

_MOST_PROJECTS = 128
"""The most projects in a batch, for each kind of work: outcomes, calls and claims."""


class Dispatcher:
    """One node's work. It does no sleeping and no sending, so that a test can drive it by steps."""

    def __init__(
        self, db: Database, settings: Settings, clock: Clock, random: Random | None = None
    ) -> None:
        self.db, self.settings, self.clock = db, settings, clock
        self.node_id = secrets.randbits(62)
        self.draining = False
        """Whether it has stopped claiming, because the server is stopping."""
        self.health = Health(settings.rescue_seconds)
        self.heartbeat = Heartbeat(db, settings, clock, self.node_id)
        self.attempts = OwnAttempts(settings.max_in_flight)
        self.timetable = Timetable(self.attempts)
        self.writer = Writer(db, settings, clock, random or Random())
        self.commits = Commits(
            db, self.writer, self.node_id, self.attempts, self.timetable, self.health
        )
        self._calls = WaitingCalls()
        self._last_was_heavy = False

    def _set_aside(self) -> Collection[int]:
        """Returns the projects that wait for the side writer."""
        return side.project_ids() if (side := self.commits.side_writer) else ()

    def _takes_heavy_call(self) -> bool:
        """Returns whether a heavy call may be taken. Taken early, it would hold up its project."""
        return not ((side := self.commits.side_writer) and side.has_heavy_call())

    def deliver_to(self, send: Callable[[list[Claim]], None]) -> None:
        """Has `send` called after each batch is answered, with the attempts that may start now."""

        def stamp_and_send(claims: list[Claim]) -> None:
            for claim in claims:
                claim.start_by = self.heartbeat.lease
                if claim.window_closes_at is not None:
                    closes = time.monotonic() + claim.window_closes_at / 1000 - self.clock.seconds()
                    claim.start_by = min(claim.start_by, closes)
            send(claims)

        self.commits.on_settled = stamp_and_send

    def note_calls(self, calls: Sequence[Call], reply_to: ReplyTo) -> None:
        """Takes calls in. Those to the node itself are answered at once."""
        if inspections := [call for call in calls if call.project_id == NODE]:
            reply_to(NODE, [self.report()] * len(inspections))
            calls = [call for call in calls if call.project_id != NODE]
        self._calls.add(calls, reply_to)

    def note_outcomes(self, outcomes: Iterable[Outcome]) -> None:
        self.attempts.end(outcomes, self.clock.now())

    def advance(self) -> None:
        """Settles the batches whose commits have ended, and starts another if there is room."""
        self.commits.settle(wait=False)
        if self.commits.settle_aside(wait=False):
            self.attempts.requeue_put_off()
            self._last_was_heavy = True
        if self._may_start() and (batch := self._gather()):
            self.commits.start(batch)
        if side := self.commits.side_writer:
            side.start_next()

    def step(self, calls: Sequence[Call] = ()) -> tuple[list[Answer], list[Claim]]:
        """Does one batch, or as many as the calls need, and waits for it.

        Returns an answer to each call, in order, and the attempts to send now.
        """
        answers: defaultdict[int, list[Answer]] = defaultdict(list)
        claims: list[Claim] = []
        self.deliver_to(claims.extend)
        self.note_calls(calls, lambda project_id, some: answers[project_id].extend(some))
        while True:
            self.advance()
            self.commits.settle(wait=True)
            if not self._calls:
                in_turn = {project_id: iter(some) for project_id, some in answers.items()}
                return [next(in_turn[call.project_id]) for call in calls], claims

    def next_due(self) -> int | None:
        """Returns when there is something to do, if no call or outcome comes first."""
        return self.timetable.next_due(self._set_aside()) if self._is_claiming() else None

    def seconds_to_wait(self) -> float:
        """Returns how long `advance` has nothing to start, if nothing arrives."""
        if not self._may_start():
            return math.inf
        if self._calls.any_ready(self._set_aside(), heavy_too=self._takes_heavy_call()):
            return 0
        due = 0 if self.attempts.ended else self.next_due()
        wait = math.inf if due is None else due / 1000 - self.clock.seconds()
        return max(wait, self.health.rest_until - time.monotonic(), 0)

    def has_unfinished_work(self) -> bool:
        """Returns whether a call or an outcome has yet to be committed."""
        return bool(self._calls or self.attempts.ended or self.commits or self._set_aside())

    def _may_start(self) -> bool:
        """Returns whether a batch may start now, behind those that are under way.

        The database syncs them one by one. So calls wait until they make as large a batch as the
        last one, or a slow disk would be kept busy with many small ones. Half of what a batch may
        hold is always enough.
        """
        if not self.commits.has_room():
            return False
        last = min(self.commits.cost_of_last(), BATCH_COST // 2)
        return not (last and self._calls) or self._calls.cost_at_least(last)

    def _is_claiming(self) -> bool:
        return not self.draining and time.monotonic() < self.heartbeat.lease

    def _gather(self) -> Batch:
        """Returns the next batch. Heavy calls take turns with everything else.

        If there is a side writer, they go to that instead.
        """
        if self._last_was_heavy and (batch := self._gather_light()):
            self._last_was_heavy = False
            return batch
        heavy = self._calls.take_heavy(self._set_aside()) if self._takes_heavy_call() else None
        self._last_was_heavy = heavy is not None
        if heavy and (side := self.commits.side_writer):
            self.commits.settle(wait=True)
            side.add(heavy.project_id, Batch(groups=[heavy]), "heavy")
        elif heavy:
            return Batch(groups=[heavy])
        return self._gather_light()

    def _gather_light(self) -> Batch:
        set_aside = self._set_aside()
        ended = self.attempts.take_ended(_MOST_PROJECTS, set_aside)
        batch = Batch(ended, self._calls.take_light(_MOST_PROJECTS, set_aside))
        if self._is_claiming():
            due = self.timetable.due(self.clock.now(), set_aside)
            ids = batch.project_ids().union(due[:_MOST_PROJECTS])
            batch.claiming = sorted(ids, key=lambda number: self.attempts.shares[number].attempts)
        return batch

    def tick(self) -> None:
        """Makes a heartbeat, or looks for work from other nodes, if it is time to.

        It raises `Superseded` once a newer duecall has upgraded the database.
        """
        if time.monotonic() < self.heartbeat.next_at:
            return
        try:
            if (elapsed := self.heartbeat.seconds_watched()) is not None:
                self.beat(elapsed)
                self.timetable.forget_beyond(self.clock.now() + LOOK_AHEAD_MS)
            else:
                self.look()
        except Superseded:
            raise
        except Unavailable as error:
            self.health.note_outage(error)
            self.heartbeat.start_over()
        except Exception:
            with self.db.reading():
                require_current(self.db)  # A newer format is the likeliest cause, and says more.
            raise

    def look(self) -> None:
        """Learns of work that other nodes have made due."""
        self.commits.settle(wait=True)
        self.timetable.update(self.heartbeat.look())

    def beat(self, elapsed: float) -> None:
        """Makes one heartbeat, `elapsed` seconds after the last, and acts on what it finds."""
        self.commits.settle(wait=True)
        durable = self.health.outage is not None  # Only that shows whether the disk works again.
        known = self.attempts.known()
        if side := self.commits.side_writer:
            known |= side.attempts()
            if side.seconds_on_this_batch() > self.settings.rescue_seconds:
                self.health.note_obstacle("the writing of a large call does not end")
        beat = self.heartbeat.beat(elapsed, durable=durable, known=known)
        self.writer.ledgers.has_peers = self.heartbeat.has_peers
        self.act_on(beat, elapsed)
        self.health.review()
        self.commits.event_log.summarise()

    def act_on(self, beat: Beat, elapsed: float) -> None:
        """Notes what is due, and rescues the attempts that nobody else will finish."""
        self.timetable.update(beat.due_times)
        lost = beat.orphans + self.attempts.overdue(elapsed, self.settings.rescue_seconds)
        if lost:
            log.warning("Rescuing %d interrupted attempts", len(lost))
        self.attempts.interrupt(lost, self.clock.now())
        self.attempts.return_unsent(beat.strays, self.clock.now())

    def interrupt_all(self) -> None:
        """Records this node's attempts in flight as interrupted, and claims no more."""
        self.draining = True
        self.commits.settle(wait=True)
        while (side := self.commits.side_writer) and side.project_ids():
            side.start_next()
            self.commits.settle_aside(wait=True)
        self.commits.side_writer = None
        self.attempts.requeue_put_off()
        self.attempts.interrupt(self.attempts.running.values(), self.clock.now())
        while self.attempts.ended and not self.health.is_resting():
            self.step()

    def report(self) -> Answer:
        """Returns the answer to `Inspect`."""
        health = self.health
        return answer(
            NodeReport(
                healthy=health.outage is None and health.stall is None and self._is_claiming(),
                in_flight=len(self.attempts.running),
                commits=health.commits,
                commit_seconds=health.commit_seconds,
            )
        )
