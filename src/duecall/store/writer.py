"""The one writer: a batch of work for several projects, in one transaction."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Any

import msgspec

from duecall.clock import Clock
from duecall.domain.attempt import Claim
from duecall.domain.gate import project_room
from duecall.domain.project import Project
from duecall.errors import DuecallError, Unavailable
from duecall.settings import Settings
from duecall.store import commands as c
from duecall.store.commands import Answer, Call
from duecall.store.drivers.base import Database
from duecall.store.ledger import Ledger
from duecall.store.ops import bulk, cancel, configure, declare, prune, replay, schedule, sweep
from duecall.store.ops.claim import claim
from duecall.store.ops.record import record
from duecall.store.ops.timers import run_timers
from duecall.store.tables.first_replies import FirstReplies
from duecall.store.tables.running import EndedAttempt, RunningAttempt

_OPERATIONS: dict[type, Callable[[Ledger, Any], object]] = {
    c.Schedule: schedule.schedule,
    c.Cancel: cancel.cancel,
    c.ApplyBulk: bulk.apply_bulk,
    c.DeclareScope: declare.declare,
    c.RunAgain: replay.run_again,
    c.PatchRetryPolicy: configure.patch_retry_policy,
    c.PatchTagPolicy: configure.patch_tag_policy,
    c.DeleteTagPolicy: configure.delete_tag_policy,
    c.SetHold: configure.set_hold,
    c.SetAlerts: configure.set_alerts,
    c.AddSecret: configure.add_secret,
    c.DeleteSecret: configure.delete_secret,
    c.StartReplay: sweep.start,
    c.StartCancel: sweep.start,
    c.StopSweep: sweep.stop,
    c.Prune: prune.prune,
}

_pack = msgspec.msgpack.Encoder().encode


def answer(value: object) -> Answer:
    return 200, _pack(value)


def refusal(error: DuecallError) -> Answer:
    return error.status, _pack(error.message)


@dataclass(slots=True)
class Work:
    """What a batch holds for one project, in the order that it is done."""

    ended_attempts: list[EndedAttempt] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    held: int | None = None
    """How many of its attempts this node has in flight. With None, nothing timed is done."""


@dataclass(slots=True)
class Done:
    project: Project
    replies: list[Answer]
    claim: Claim | None
    running_attempts: list[RunningAttempt]


@dataclass
class Writer:
    db: Database
    settings: Settings
    clock: Clock
    node_id: int
    random: Random

    def commit(self, batch: Mapping[int, Work], free: int) -> dict[int, Done]:
        """Do it all or none of it, and claim at most `free` jobs.

        Only a batch that does nothing but claim skips the wait for the disk. Losing that repeats
        a request that was in flight, which only a single-attempt job does not allow.
        """
        durable = any(work.calls or work.ended_attempts for work in batch.values())
        done = {}
        with self.db.writing(batch, durable=durable) as database_time:
            self.clock.follow(database_time)
            for project_id, work in batch.items():
                done[project_id] = self._do(project_id, work, free)
                free -= len(done[project_id].running_attempts)
        if not durable and any(flight.once for d in done.values() for flight in d.running_attempts):
            with self.db.writing():
                self.db.rows("UPDATE nodes SET beats = beats + 1 WHERE id = ?", self.node_id)
        return done

    def _do(self, project_id: int, work: Work, free: int) -> Done:
        ledger = Ledger(self.db, project_id, self.clock.now(), self.settings)
        project = ledger.project
        if work.ended_attempts:
            record(ledger, work.ended_attempts, self.random)
        replies = _answer(ledger, work.calls) if work.calls else []
        ledger.flush()
        claimed: tuple[Claim | None, list[RunningAttempt]] = (None, [])
        if work.held is not None:
            # Storing a large call takes a while, and a rate limit goes by when jobs really start.
            ledger.now = max(ledger.now, self.clock.now())
            if project.timers_at is not None and project.timers_at <= ledger.now:
                run_timers(ledger)
            room = project_room(free, work.held)
            if room and project.due_at is not None and project.due_at <= ledger.now:
                claimed = claim(ledger, self.node_id, room)
        ledger.close()
        return Done(project, replies, *claimed)


def _answer(ledger: Ledger, calls: list[Call]) -> list[Answer]:
    """A refusal is a reply like any other: what came before it, such as a charge, stands."""
    _load_ahead(ledger, calls)
    first_replies = FirstReplies(ledger.db, ledger.project.id, calls, ledger.now)
    replies = []
    for call in calls:
        key, command = call.idempotency_key, call.command
        try:
            if key is not None and (first := first_replies.first_reply(key, call.fingerprint)):
                replies.append(first)
                continue
            reply = answer(_OPERATIONS[type(command)](ledger, command))
        except Unavailable:
            raise
        except DuecallError as error:
            reply = refusal(error)
        if key is not None:
            first_replies.keep(key, call.fingerprint, reply)
        replies.append(reply)
    first_replies.flush()
    return replies


def _load_ahead(ledger: Ledger, calls: list[Call]) -> None:
    keys, ids = [], []
    for call in calls:
        command = call.command
        if type(command) is c.Schedule:
            key, number = command.draft.trigger.custom_key, command.trigger_id
        elif type(command) is c.Cancel:
            key, number = command.trigger.custom_key, command.trigger.id
        else:
            continue
        if key is not None:
            keys.append(key)
        if number:
            ids.append(number)
    if keys or ids:
        ledger.load_ahead(keys, ids)
