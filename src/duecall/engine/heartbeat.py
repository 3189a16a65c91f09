"""Showing that this node is alive, and rescuing attempts that nobody else will finish."""

import logging
import time

from duecall.domain.attempt import INTERRUPTED, Outcome
from duecall.domain.when import LAST_INSTANT
from duecall.engine.dispatcher import Dispatcher
from duecall.errors import Unavailable
from duecall.store.tables import nodes, running
from duecall.store.tables.running import RunningAttempt

log = logging.getLogger(__name__)

_BEAT_SECONDS = 1.0
_LOOK_SECONDS = 0.02
_LOOK_AHEAD_MS = 3000
_LEASE_SHARE = 0.8


class Heartbeat:
    """No clock is compared with another here.

    A node is dead when this one has itself watched its count of beats stand still for long enough.
    So a clock that is stepped, or a database that was away, makes nobody look dead.
    """

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher, self._db = dispatcher, dispatcher.db
        self._patience = dispatcher.settings.rescue_seconds
        self._period = min(_BEAT_SECONDS, self._patience / 5)
        self._silences: dict[int, tuple[int, float]] = {}
        self._ages: dict[tuple[int, int], float] = {}
        self._last_beat = self._next_beat = self._next_look = 0.0

    @property
    def next_at(self) -> float:
        """On `time.monotonic`."""
        return min(self._next_beat, self._next_look) if self._silences else self._next_beat

    def tick(self) -> None:
        now = time.monotonic()
        if now < self.next_at:
            return
        try:
            if now >= self._next_beat:
                # If this node was frozen itself, it watched nobody in the meantime.
                self.beat(min(now - self._last_beat, 3 * self._period))
                self._dispatcher.forget_distant_due_times(
                    self._dispatcher.clock.now() + _LOOK_AHEAD_MS
                )
            else:
                self._look()
        except Unavailable as error:
            self._dispatcher.fail(error)
            self._silences, self._next_beat = {}, time.monotonic() + self._period / 4

    def beat(self, elapsed: float) -> None:
        """One heartbeat, that many seconds after the last."""
        dispatcher, db, began = self._dispatcher, self._db, time.monotonic()
        with db.writing(durable=dispatcher.trouble is not None) as database_time:
            dispatcher.clock.follow(database_time)
            self._bury(nodes.beat(db, dispatcher.node_id), elapsed)
            orphans = running.orphaned(db)
            own = running.of_node(db, dispatcher.node_id) if dispatcher.in_doubt else []
            soon = dispatcher.clock.now() + _LOOK_AHEAD_MS
            dispatcher.refresh_due_times(soon if self._last_beat else LAST_INSTANT)
        self._last_beat, self._next_beat = began, began + self._period
        dispatcher.lease, dispatcher.in_doubt = began + self._patience * _LEASE_SHARE, False
        dispatcher.recover()
        dispatcher.event_log.summarise()
        self._rescue(orphans, own, elapsed)

    def leave(self) -> None:
        """Whatever this node still has running is rescued by the next to look."""
        with self._db.writing():
            nodes.remove(self._db, self._dispatcher.node_id)

    def _look(self) -> None:
        """Other nodes' calls make work due too. Asking is cheaper than NOTIFY's global lock."""
        self._next_look = time.monotonic() + _LOOK_SECONDS
        with self._db.reading():
            self._dispatcher.refresh_due_times(self._dispatcher.clock.now() + _LOOK_AHEAD_MS)

    def _bury(self, others: dict[int, int], elapsed: float) -> None:
        silences = {}
        for node_id, beats in sorted(others.items()):
            before, silent = self._silences.get(node_id, (None, 0.0))
            silent = silent + elapsed if beats == before else 0.0
            # A database that is not shared has one server, so any other node is an earlier boot.
            if silent >= self._patience or not self._db.shared:
                nodes.remove(self._db, node_id, beats)
            else:
                silences[node_id] = (beats, silent)
        self._silences = silences

    def _rescue(
        self, orphans: list[RunningAttempt], own: list[RunningAttempt], elapsed: float
    ) -> None:
        dispatcher, now = self._dispatcher, self._dispatcher.clock.now()
        self._ages = {key: self._ages.get(key, 0) + elapsed for key in dispatcher.running_attempts}
        stuck = [
            flight
            for key, flight in dispatcher.running_attempts.items()
            if self._ages[key] > flight.timeout_ms / 1000 + self._patience + elapsed
        ]
        if orphans or stuck:
            log.warning("Rescuing %d interrupted attempts", len(orphans) + len(stuck))
        dispatcher.note_outcomes(interrupted(flight, now) for flight in stuck)
        dispatcher.ended_attempts += [
            (f, interrupted(f, now), max(now, f.started_at)) for f in orphans
        ]
        # A commit that seemed to fail claimed these, so the sender never got them.
        known = {
            *dispatcher.running_attempts,
            *((f.project_id, f.id) for f, _, _ in dispatcher.ended_attempts),
        }
        dispatcher.ended_attempts += [
            (flight, Outcome(flight.project_id, flight.id, 0, unsent=True), now)
            for flight in own
            if (flight.project_id, flight.id) not in known
        ]


def interrupt_all(dispatcher: Dispatcher) -> None:
    """A node's last step: record its attempts in flight as interrupted, and claim no more."""
    now, dispatcher.draining = dispatcher.clock.now(), True
    dispatcher.note_outcomes(
        [interrupted(flight, now) for flight in dispatcher.running_attempts.values()]
    )
    dispatcher.step()


def interrupted(flight: RunningAttempt, now: int) -> Outcome:
    duration_ms = max(now - flight.started_at, 0)
    return Outcome(flight.project_id, flight.id, duration_ms, failure=INTERRUPTED)
