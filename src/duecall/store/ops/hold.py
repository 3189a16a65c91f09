"""The outage hold: noticing that an origin is down, probing it, and letting go of its jobs.

A held job simply waits at its origin's outage gate. The probe, and a job that has waited long
enough, get past by moving to a lane that does not lead through that gate.
"""

from collections.abc import Sequence

from duecall.domain import outage
from duecall.domain.admission import ROUND
from duecall.domain.alerts import ALERT_TAG, Event
from duecall.domain.attempt import INTERRUPTED
from duecall.domain.gate import OUTAGE, Gate
from duecall.domain.job import Hold
from duecall.domain.lane import Lane
from duecall.domain.retry import is_single_attempt
from duecall.store.ledger import Ledger
from duecall.store.tables.running import EndedAttempt

_LANES_TO_FIND_A_PROBE = 2000
_PROBE_CANDIDATES = 16


def is_single_attempt_lane(ledger: Ledger, lane: Lane) -> bool:
    if lane.tries == "inherited":
        return is_single_attempt(ledger.retry_policy(None, lane.tags))
    return lane.tries == "one"


def observe(ledger: Ledger, ended_attempts: Sequence[EndedAttempt]) -> tuple[set[int], list[int]]:
    """Learn from outcomes. Returns the executions that cost no attempt: these, and earlier ones."""
    ended_attempts = [
        (flight, outcome, at)
        for flight, outcome, at in ended_attempts
        if not outcome.unsent and outcome.failure != INTERRUPTED and flight.tag_list != ALERT_TAG
    ]
    gates = ledger.gates.load(OUTAGE + flight.origin for flight, _, _ in ended_attempts)
    now, free, openers = ledger.now, set(), []
    for flight, outcome, _ in ended_attempts:
        gate, verdict = gates[OUTAGE + flight.origin], outage.verdict(outcome)
        straggler = flight.started_at < gate.recovered_at  # It belongs to an outage that is over.
        if verdict != "down":
            gate.streak = ""
        elif not straggler and (earlier := outage.note_failure(gate, flight.id, now)) is not None:
            openers += earlier
            ledger.project.report(Event("outage_started", origin=flight.origin), now)
        # An attempt from before the outage began says nothing of whether it is over.
        if verdict == "up" and gate.down_since is not None and flight.started_at > gate.down_since:
            outage.note_recovery(gate, now)
            ledger.project.report(Event("outage_ended", origin=flight.origin), now)
        if outage.is_free(
            flight.hold, flight.once, outcome, straggler or gate.down_since is not None
        ):
            free.add(flight.id)
    return free, openers


def refund(ledger: Ledger, execution_ids: list[int]) -> None:
    """The failures that led up to a hold were recorded under the policy. Undo that."""
    project, now = ledger.project, ledger.now
    sql = """
        SELECT id, job_id, attempt, started_at, error_kind FROM executions
        WHERE id IN ? AND project_id = ? ORDER BY id DESC
    """
    revived = []
    for number, job_id, attempt, started_at, kind in ledger.db.rows(sql, execution_ids, project.id):
        job = ledger.jobs.get(job_id)
        if not job or not job.counted_attempts or job.hold == "over":
            continue
        once = is_single_attempt(ledger.retry_policy(job.trigger.retry, job.trigger.tags))
        too_old = started_at + (project.config.hold_seconds or 0) * 1000 <= now
        if too_old or (once and kind not in outage.NOTHING_REACHED):
            continue
        job.counted_attempts -= 1
        if (
            job.attempts == attempt
            and not job.running
            and job.status in ("dead", "retrying", "expired")
            and not _key_cancelled_since(ledger, job.trigger.custom_key, started_at)
        ):
            if job.status == "dead":
                project.take_back_dead_letter()
            job.triggered_by = "retry"
            job.wait(started_at)
            revived.append((number, project.id, None, now))
    ledger.db.update("executions", "id, project_id", "dead_at, next_attempt_at", revived)


def _key_cancelled_since(ledger: Ledger, key: str | None, since: int) -> bool:
    sql = """
        SELECT finished_at FROM jobs WHERE custom_key = ? AND project_id = ? AND status = ?
        ORDER BY id + 0 DESC LIMIT 1
    """
    at = None if key is None else ledger.db.value(sql, key, ledger.project.id, "cancelled")
    return at is not None and at >= since


def tend(ledger: Ledger, woken: Sequence[Gate]) -> bool:
    """Let out the probes and the jobs whose hold is over. Returns whether any origin is down."""
    down = [gate for gate in woken if gate.down_since is not None]
    for gate in down:
        probing = gate.probe_at <= ledger.now
        wanted = _LANES_TO_FIND_A_PROBE if probing else ROUND
        lanes = ledger.queue.parked_lanes({gate.name: wanted})[gate.name]
        if probing:
            _let_out(ledger, _choose_probe(ledger, gate, lanes), "probe")
            outage.plan_probe(gate, ledger.now)
        cutoff = ledger.now - (ledger.project.config.hold_seconds or 0) * 1000
        if (
            gate.down_since or 0
        ) <= cutoff:  # Time counted_attempts waiting before the outage does not count.
            overdue = [lane for lane in lanes[:ROUND] if (lane.due_at or 0) <= cutoff]
            _let_out(ledger, _due_by(ledger, overdue, ROUND, cutoff), "over")
    return bool(down)


def _choose_probe(ledger: Ledger, gate: Gate, lanes: list[Lane]) -> list[int]:
    """The oldest few and the newest take turns, so no broken path can keep the origin down."""
    policies = ledger.policies
    usable = [lane for lane in lanes if not policies.pause(lane.tags)]
    preferred = [lane for lane in usable if not is_single_attempt_lane(ledger, lane)]
    if not preferred:
        # The last probe may be in flight, or back from it and not yet parked.
        last = ledger.jobs.get(gate.last_probe)
        owed = last and last.finished_at is None and last.due_at <= ledger.now
        preferred = [] if last and owed and not policies.pause(last.trigger.tags) else usable
    ids = _due_by(ledger, preferred[:_PROBE_CANDIDATES], _PROBE_CANDIDATES, ledger.now)
    if not ids:
        return []
    turn, of_the_newest = divmod(gate.probes, 2)
    if of_the_newest:
        ids = ledger.queue.newest_due(preferred[-1 - turn % len(preferred)], ledger.now) or ids
    gate.last_probe, gate.probes = ids[turn % len(ids)], gate.probes + 1
    return [gate.last_probe]


def _due_by(ledger: Ledger, lanes: list[Lane], count: int, at: int) -> list[int]:
    heads = ledger.queue.heads((lane, max(count // len(lanes), 1)) for lane in lanes)
    return [job_id for entries in heads.values() for due_at, job_id in entries if due_at <= at]


def _let_out(ledger: Ledger, ids: list[int], hold: Hold) -> None:
    for job in ledger.jobs.load(ids):
        job.hold = hold
