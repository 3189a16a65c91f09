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
from duecall.domain.job import Hold, Job
from duecall.domain.lane import Lane
from duecall.domain.retry import is_single_attempt
from duecall.store.ledger import Ledger
from duecall.store.tables import executions
from duecall.store.tables.running import EndedAttempt

_LANES_TO_FIND_A_PROBE = 2000
_PROBE_CANDIDATES = 16


def is_single_attempt_lane(ledger: Ledger, lane: Lane) -> bool:
    if lane.tries == "inherited":
        return is_single_attempt(ledger.retry_policy(None, lane.tags))
    return lane.tries == "one"


def observe(ledger: Ledger, ended_attempts: Sequence[EndedAttempt]) -> tuple[set[int], list[int]]:
    """Notes what outcomes say of their origins, which may begin or end an outage.

    Returns the executions that cost no attempt: those among these, and earlier ones to refund.
    """
    telling = [
        ended
        for ended in ended_attempts
        if not ended.outcome.unsent
        and ended.outcome.failure != INTERRUPTED
        and ended.attempt.tag_list != ALERT_TAG
    ]
    gates = ledger.gates.load(OUTAGE + ended.attempt.origin for ended in telling)
    now, free, openers = ledger.now, set(), []
    for ended in telling:
        attempt, outcome = ended.attempt, ended.outcome
        gate, verdict = gates[OUTAGE + attempt.origin], outage.verdict(outcome)
        straggler = attempt.started_at < gate.recovered_at  # It belongs to an outage that is over.
        if verdict != "down":
            gate.streak = ""
        elif not straggler and (earlier := outage.note_failure(gate, attempt.id, now)) is not None:
            openers += earlier
            ledger.project.report(Event("outage_started", origin=attempt.origin), now)
        # An attempt from before the outage began says nothing of whether it is over.
        if verdict == "up" and gate.down_since is not None and attempt.started_at > gate.down_since:
            outage.note_recovery(gate, now)
            ledger.project.report(Event("outage_ended", origin=attempt.origin), now)
        if outage.is_free(
            attempt.hold, attempt.once, outcome, straggler or gate.down_since is not None
        ):
            free.add(attempt.id)
    return free, openers


def refundable(ledger: Ledger) -> list[int]:
    """Returns the ids of the jobs whose failures would be refunded if a hold began now."""
    if not ledger.project.config.hold_seconds:
        return []
    ids = [int(n) for gate in ledger.gates.starting_with(OUTAGE) for n in gate.streak.split()]
    return [execution.job_id for execution in executions.fetch(ledger.db, ledger.project.id, ids)]


def refund(ledger: Ledger, execution_ids: list[int]) -> None:
    """Gives back the attempts that led up to a hold, which were recorded under the retry policy."""
    project, now = ledger.project, ledger.now
    revived = []
    for execution in reversed(executions.fetch(ledger.db, project.id, execution_ids)):
        job = ledger.jobs.get(execution.job_id)
        if not job or not job.counted_attempts or job.hold == "over":
            continue
        once = is_single_attempt(ledger.retry_policy(job.trigger.retry, job.trigger.tags))
        too_old = execution.started_at + (project.config.hold_seconds or 0) * 1000 <= now
        if too_old or (once and execution.error_kind not in outage.NOTHING_REACHED):
            continue
        job.counted_attempts -= 1
        if job.attempts == execution.attempt and _may_try_again(ledger, job, execution.id):
            if job.status == "dead":
                project.take_back_dead_letter()
            job.triggered_by = "retry"
            job.wait(execution.started_at)
            revived.append(execution.id)
    executions.mark_retried(ledger.db, project.id, revived, now)


def _may_try_again(ledger: Ledger, job: Job, execution_id: int) -> bool:
    """Says whether the job would be waiting now, had that failure of it cost no attempt.

    It would not if it has been cancelled, or replaced under its key, since the attempt began.
    """
    if job.status not in ("dead", "expired"):
        return job.waiting
    if job.generator_id is not None:
        generator = ledger.generators.get(job.generator_id)
        if generator is None or generator.status == "cancelled":
            return False
    if (key := job.trigger.custom_key) is not None:
        newest = ledger.jobs.newest_under([key]).get(key, job)
        of_same_rule = job.generator_id is not None and newest.generator_id == job.generator_id
        if newest.id > execution_id and not of_same_rule:
            return False
    return not ledger.jobs.recent_cancels.naming([job], since_id=execution_id)


def tend(ledger: Ledger, woken: Sequence[Gate]) -> bool:
    """Lets out the probes and the jobs whose hold is over. Returns whether any origin is down."""
    down = [gate for gate in woken if gate.down_since is not None]
    for gate in down:
        probing = gate.probe_at <= ledger.now
        wanted = _LANES_TO_FIND_A_PROBE if probing else ROUND
        lanes = ledger.lanes.parked({gate.name: wanted})[gate.name]
        if probing:
            _let_out(ledger, _choose_probe(ledger, gate, lanes), "probe")
            outage.plan_probe(gate, ledger.now)
        cutoff = ledger.now - (ledger.project.config.hold_seconds or 0) * 1000
        if (gate.down_since or 0) <= cutoff:  # Waiting before the outage does not count.
            overdue = [lane for lane in lanes[:ROUND] if (lane.due_at or 0) <= cutoff]
            _let_out(ledger, _due_by(ledger, overdue, ROUND, cutoff), "over")
    return bool(down)


def _choose_probe(ledger: Ledger, gate: Gate, lanes: list[Lane]) -> list[int]:
    """Returns the id of the next probe, if a held job can be one.

    The oldest few and the newest take turns, so no broken path can keep the origin down.
    """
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
    return [entry.job_id for entries in heads.values() for entry in entries if entry.due_at <= at]


def _let_out(ledger: Ledger, ids: list[int], hold: Hold) -> None:
    for job in ledger.jobs.load(ids):
        job.hold = hold
