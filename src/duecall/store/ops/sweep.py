"""Sweeps: replaying or cancelling all that a filter matches, a small paced step at a time.

A sweep walks one index from its old end, and its position is saved with each step. So it takes
flat memory, meets each job once and survives a restart. What came after it began is left alone.
"""

import math

from duecall.domain.project import earliest
from duecall.errors import Conflict, NotFound
from duecall.shapes.queries import ReplayMatching
from duecall.store.commands import StartCancel, StartReplay, StopSweep
from duecall.store.ledger import Ledger
from duecall.store.ops import cancel
from duecall.store.tables import sweeps
from duecall.store.tables.sweeps import Sweep

_STEP_MS = 20
_MOST_PER_STEP = 100
_SWEEPS_AT_ONCE = 4
_MOST_RUNNING = 100


def start(ledger: Ledger, command: StartReplay | StartCancel) -> tuple[int, int | None]:
    if not command.count:
        return 0, None
    if len(sweeps.soonest(ledger.db, ledger.project.id, _MOST_RUNNING)) == _MOST_RUNNING:
        raise Conflict(f"{_MOST_RUNNING} sweeps are running already; stop one, or wait")
    sweep = Sweep(ledger.next_id(), command.request, ledger.now, command.count, due_at=ledger.now)
    sweeps.save(ledger.db, ledger.project.id, sweep)
    ledger.project.run_timers_by(ledger.now)
    return sweep.count, sweep.id


def stop(ledger: Ledger, command: StopSweep) -> None:
    sweep = sweeps.get(ledger.db, ledger.project.id, command.id)
    if sweep is None:
        raise NotFound("Sweep not found")
    if sweep.status == "running":
        sweep.status, sweep.due_at = "stopped", None
        sweeps.save(ledger.db, ledger.project.id, sweep)


def step(ledger: Ledger) -> int | None:
    """Move the sweeps that are due. Returns when the next one is."""
    running = sweeps.soonest(ledger.db, ledger.project.id, _SWEEPS_AT_ONCE + 1)
    for sweep in running[:_SWEEPS_AT_ONCE]:
        if (sweep.due_at or 0) <= ledger.now:
            ledger.flush()
            _step(ledger, sweep)
            sweeps.save(ledger.db, ledger.project.id, sweep)
    return earliest(*(sweep.due_at for sweep in running))


def intercept(ledger: Ledger, claimed: list[int]) -> set[int]:
    """Cancel the jobs, about to start, that a cancel at full speed has not got round to yet."""
    db, project = ledger.db, ledger.project
    caught: set[int] = set()
    if project.timers_at is not None and project.timers_at <= ledger.now:
        for sweep in sweeps.soonest(db, project.id, _MOST_RUNNING):
            if sweep.request.rate_per_second is None:
                search = sweeps.search(project.id, sweep.request, sweep.created_at, sweep.id)
                ids = search.among(db, claimed) - caught
                sweep.done += _cancel(ledger, list(ledger.jobs.load_unplaced(ids)))
                sweeps.save(db, project.id, sweep)
                caught |= ids
    return caught


def _step(ledger: Ledger, sweep: Sweep) -> None:
    rate, now = sweep.request.rate_per_second or math.inf, ledger.now
    most = max(int(min(rate * _STEP_MS / 1000, _MOST_PER_STEP)), 1)
    search = sweeps.search(ledger.project.id, sweep.request, sweep.created_at, sweep.id)
    ids, sweep.position = search.walk(ledger.db, sweep.position, most)
    done = (
        _replay(ledger, ids) if isinstance(sweep.request, ReplayMatching) else _cancel(ledger, ids)
    )
    sweep.done += done
    if sweep.position is None:
        sweep.status, sweep.due_at = "finished", None
    else:  # A late step is made up for, but a long pause is not.
        earned = math.ceil(sweep.done * 1000 / rate) - math.ceil((sweep.done - done) * 1000 / rate)
        sweep.due_at = max(sweep.due_at or 0, now - _STEP_MS) + earned


def _replay(ledger: Ledger, execution_ids: list[int]) -> int:
    sql = "SELECT job_id FROM executions WHERE id IN ? AND project_id = ?"
    jobs = ledger.jobs.load(n for (n,) in ledger.db.rows(sql, execution_ids, ledger.project.id))
    jobs = [job for job in jobs if not job.has_expired(ledger.now)]
    for job in jobs:
        job.run_again("replay", ledger.now)
    return len(jobs)


def _cancel(ledger: Ledger, job_ids: list[int]) -> int:
    jobs = ledger.jobs.load(job_ids)
    ledger.generators.load_for(jobs)
    return sum(cancel.stop(ledger, job) for job in jobs)
