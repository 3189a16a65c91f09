"""Claiming: moving due jobs from the queue to this node's sender."""

from collections.abc import Mapping, Sequence

from duecall.domain.admission import ROUND, Admission, Entry
from duecall.domain.attempt import Attempt, Claim
from duecall.domain.gate import Gate, Gatekeeper
from duecall.domain.lane import Lane
from duecall.domain.project import earliest
from duecall.store.drivers.base import Row
from duecall.store.ledger import Ledger
from duecall.store.ops import hold, recur, sweep
from duecall.store.tables import running
from duecall.store.tables.running import RunningAttempt

_NEWEST_LANES = 16


def claim(ledger: Ledger, node_id: int, room: int) -> tuple[Claim | None, list[RunningAttempt]]:
    """One round. If more is due, the project's `due_at` says so."""
    woken = ledger.gates.due(ledger.now, ROUND)
    if hold.tend(ledger, woken):
        ledger.flush()
        woken = ledger.gates.due(ledger.now, ROUND)
    keeper = ledger.gatekeeper(room)
    due, unseen_from = _due_lanes(ledger, keeper)
    lanes = _unpark(ledger, keeper, woken) + due
    names = [gate.name for gate in woken]
    gates = ledger.gates.load(names + [name for lane in lanes for name in keeper.gates_of(lane)])
    admission = Admission(keeper, lanes, gates, set(names), unseen_from)
    before = [(lane.due_at, lane.parked_on) for lane in lanes]
    admitted = admission.admit(ledger.queue.heads(admission.wanted()))
    ledger.queue.take(admitted)
    ledger.queue.save(
        n for n, was in zip(lanes, before, strict=True) if (n.due_at, n.parked_on) != was
    )
    claimed = _start(ledger, node_id, lanes, admitted) if admitted else (None, [])
    ledger.flush()
    ledger.project.due_at = earliest(*ledger.queue.next_due())
    return claimed


def _unpark(ledger: Ledger, keeper: Gatekeeper, woken: list[Gate]) -> list[Lane]:
    """From each gate, no more lanes than it has room for, so the rest are never even read."""
    share = max(ROUND // max(len(woken), 1), 1)
    counts = {gate.name: min(keeper.opening(gate).room, share) for gate in woken}
    parked = ledger.queue.parked_lanes({name: count + 1 for name, count in counts.items()})
    lanes = []
    for gate in woken:
        found, count = parked[gate.name], counts[gate.name]
        lanes += found[:count]
        gate.oldest = found[count].due_at if len(found) > count else None
    return lanes


def _due_lanes(ledger: Ledger, keeper: Gatekeeper) -> tuple[list[Lane], int]:
    """The oldest, and from when on there may be others.

    A few of the newest come too, lest a million lanes on their way to a gate hide them.
    """
    lanes = ledger.queue.due_lanes(ledger.now, ROUND)
    if len(lanes) < ROUND:
        return lanes, ledger.now
    seen = {lane.id for lane in lanes}
    newest = ledger.queue.due_lanes(ledger.now, _NEWEST_LANES, "DESC")
    free = [lane for lane in newest if lane.id not in seen and not keeper.limited_tags(lane)]
    return lanes + free, lanes[-1].due_at or 0


def _start(
    ledger: Ledger, node_id: int, lanes: list[Lane], admitted: Mapping[int, Sequence[Entry]]
) -> tuple[Claim | None, list[RunningAttempt]]:
    project, now, policies = ledger.project, ledger.now, ledger.policies
    rows = _startable(ledger, [job_id for entries in admitted.values() for _, job_id in entries])
    number = project.next_ids(len(rows), now)
    attempts, running_attempts, lateness = [], [], []
    for lane in lanes:
        if lane.id not in admitted:
            continue
        once, timeout = hold.is_single_attempt_lane(ledger, lane), policies.timeout_ms(lane.tags)
        shared = (node_id, lane.origin, lane.tag_list, lane.hold, once, timeout, now)
        for due_at, job_id in admitted[lane.id]:
            if row := rows.get(job_id):
                _, _, _, at, attempt, cause, key, definition, body = row
                attempts.append(
                    Attempt(number, job_id, attempt, at, timeout, once, definition, body)
                )
                running_attempts.append(
                    RunningAttempt(job_id, project.id, number, *shared, at, attempt, cause, key)
                )
                lateness.append(now - due_at)
                number += 1
    if not running_attempts:
        return None, []
    running.add(ledger.db, running_attempts)
    ledger.tallies.count_lateness(lateness, now)
    return Claim(project.id, tuple(project.config.secrets.values()), attempts), running_attempts


def _startable(ledger: Ledger, ids: list[int]) -> dict[int, Row]:
    """What it takes to send them. Only instances and jobs that can expire need a closer look."""
    sql = """
        SELECT id, generator_id, expires_at, scheduled_at, attempts + 1, triggered_by, custom_key,
               definition, body
        FROM jobs WHERE id IN ? AND project_id = ?
    """
    if cancelled := sweep.intercept(ledger, ids):
        ids = [number for number in ids if number not in cancelled]
    rows = {row[0]: row for row in ledger.db.rows(sql, ids, ledger.project.id)}
    special = [n for n, row in rows.items() if row[1] or (row[2] and row[2] < ledger.now)]
    if special:
        jobs = ledger.jobs.load_unplaced(special).values()
        ledger.generators.load_for(jobs)
        for job in jobs:
            recur.skip_ahead(ledger, job)
            if job.has_expired(ledger.now):
                job.finish("expired", ledger.now)
                del rows[job.id]
            else:
                job.running = True
                rows[job.id] = (*rows[job.id][:3], job.scheduled_at, *rows[job.id][4:])
            recur.advance(ledger, job)
    return rows
