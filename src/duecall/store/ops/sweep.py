"""Sweeps: replaying or cancelling all that a filter matches, a small paced step at a time.

A sweep walks one index from its old end, and its position is saved with each step. So it takes
flat memory, meets each job once and survives a restart. What came after it began is left alone.
"""

import math

from duecall.domain.ids import public_id
from duecall.domain.project import earliest
from duecall.errors import Conflict, NotFound
from duecall.shapes.queries import ReplayMatching
from duecall.store.commands import StartCancel, StartReplay, StopSweep, SweepStarted
from duecall.store.ledger import Ledger
from duecall.store.ops import cancel_matching, replay
from duecall.store.tables import sweeps
from duecall.store.tables.sweeps import Sweep

_STEP_MS = 20
_MOST_PER_STEP = 100
_SWEEPS_AT_ONCE = 4
_MOST_RUNNING = 100


def start(ledger: Ledger, command: StartReplay | StartCancel) -> SweepStarted:
    """Starts a sweep, unless it would have nothing to act on.

    The first step is taken at once, so that a small sweep is done before the next call.
    """
    db, project_id = ledger.db, ledger.project.id
    sweep = Sweep(ledger.next_id(), command.request, ledger.now, command.count, due_at=ledger.now)
    others = sweeps.soonest(db, project_id, _MOST_RUNNING)
    if sweep.count and len(others) == _MOST_RUNNING:
        raise Conflict(f"{_MOST_RUNNING} sweeps are running already; stop one, or wait")
    generators = 0
    if isinstance(command, StartCancel):
        generators = cancel_matching.begin(ledger, command.request, sweep.selection(project_id))
    else:
        _refuse_second_replay(project_id, command.request, others)
    if not sweep.count and not (generators and sweep.stops_generators):
        return SweepStarted(count=0, sweep_id=None, generators=generators)
    _step(ledger, sweep)
    ledger.project.run_timers_by(sweep.due_at)
    return SweepStarted(count=sweep.count, sweep_id=sweep.id, generators=generators)


def _refuse_second_replay(project_id: int, request: ReplayMatching, running: list[Sweep]) -> None:
    """Refuses a replay with the filter of a running one, since their rates would add up."""
    for other in running:
        if other.request.filter == request.filter:
            raise Conflict(
                f"A replay with this filter is running already, as the sweep "
                f"{public_id(project_id, other.id)}; stop it, or wait"
            )


def stop(ledger: Ledger, command: StopSweep) -> None:
    """Ends a sweep where it is."""
    sweep = sweeps.get(ledger.db, ledger.project.id, command.id)
    if sweep is None:
        raise NotFound("Sweep not found")
    if sweep.status == "running":
        sweep.status, sweep.due_at = "stopped", None
        sweeps.save(ledger.db, ledger.project.id, sweep)


def step(ledger: Ledger) -> int | None:
    """Moves the sweeps that are due, and returns when the next one is."""
    running = sweeps.soonest(ledger.db, ledger.project.id, _SWEEPS_AT_ONCE + 1)
    for sweep in running[:_SWEEPS_AT_ONCE]:
        if (sweep.due_at or 0) <= ledger.now:
            _step(ledger, sweep)
    return earliest(*(sweep.due_at for sweep in running))


def intercept(ledger: Ledger, claimed: list[int]) -> set[int]:
    """Cancels the jobs, about to start, that a cancel at full speed has not reached yet.

    Returns their ids.
    """
    db, project = ledger.db, ledger.project
    caught: set[int] = set()
    if project.timers_at is not None and project.timers_at <= ledger.now:
        for sweep in sweeps.soonest(db, project.id, _MOST_RUNNING):
            if sweep.request.rate_per_second is None:
                remaining = [number for number in claimed if number not in caught]
                caught |= cancel_matching.intercept(ledger, sweep, remaining)
                sweeps.save(db, project.id, sweep)
    return caught


def _step(ledger: Ledger, sweep: Sweep) -> None:
    """Acts on as many matches as the rate allows at once, and sets the time of the next step."""
    rate, done_before = sweep.request.rate_per_second or math.inf, sweep.done
    most = max(int(min(rate * _STEP_MS / 1000, _MOST_PER_STEP)), 1)
    act = replay.step if sweep.action == "replay" else cancel_matching.step
    if act(ledger, sweep, most):  # A late step is made up for, but a long pause is not.
        earned = math.ceil(sweep.done * 1000 / rate) - math.ceil(done_before * 1000 / rate)
        sweep.due_at = max(sweep.due_at or 0, ledger.now - _STEP_MS) + earned
    else:
        sweep.status, sweep.due_at = "finished", None
    sweeps.save(ledger.db, ledger.project.id, sweep)
