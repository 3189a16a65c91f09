"""Recording how attempts ended, and deciding what follows a failure."""

from collections import Counter
from collections.abc import Sequence
from random import Random

from duecall.domain.alerts import ALERT_TAG
from duecall.domain.attempt import INTERRUPTED
from duecall.domain.job import Job
from duecall.domain.retry import next_attempt_at
from duecall.domain.units import MINUTE_MS
from duecall.store.ledger import Ledger
from duecall.store.ops import hold
from duecall.store.tables import executions, running, tallies
from duecall.store.tables.executions import FailedAttempt
from duecall.store.tables.running import EndedAttempt


def record(ledger: Ledger, ended_attempts: Sequence[EndedAttempt], random: Random) -> None:
    """Stores how attempts ended, and retries or finishes their jobs.

    It is safe to repeat, and to do late: only an attempt that is still running counts.
    """
    db, project, now = ledger.db, ledger.project, ledger.now
    counting = running.remove(db, project.id, [attempt for attempt, _, _ in ended_attempts])
    ended_attempts = list({n[0].id: n for n in ended_attempts if n[0].id in counting}.values())
    places = {(attempt.origin, attempt.tag_list) for attempt, _, _ in ended_attempts}
    ledger.gates.wake_for_room({name for p in places for name in running.gate_names(*p)}, now)
    free, openers = (
        hold.observe(ledger, ended_attempts) if project.config.hold_seconds else (set(), [])
    )

    successes: list[EndedAttempt] = []
    others: list[EndedAttempt] = []
    for ended_attempt in ended_attempts:
        outcome = ended_attempt[1]
        succeeded = outcome.failure is None and 200 <= (outcome.http_status or 0) <= 299
        (successes if succeeded else others).append(ended_attempt)
    ledger.jobs.complete(
        [attempt.job_id for attempt, _, _ in successes if attempt.attempt == 1],
        [attempt.job_id for attempt, _, _ in successes if attempt.attempt > 1],
        now,
    )
    jobs = ledger.jobs.load_unplaced(attempt.job_id for attempt, _, _ in others)
    failures = []
    for ended_attempt in others:
        attempt, outcome, _ = ended_attempt
        job = jobs[attempt.job_id]
        if not outcome.unsent:
            failures.append(_fail(ledger, job, ended_attempt, attempt.id in free, random))
        elif job.cancelling:
            job.finish("cancelled", now)
    executions.add(db, successes, failures, ledger.settings.connect_timeout_ms)
    _tally(ledger, len(successes), failures)
    ledger.flush()
    if openers:
        hold.refund(ledger, openers)


def _fail(
    ledger: Ledger, job: Job, ended_attempt: EndedAttempt, free: bool, random: Random
) -> FailedAttempt:
    """Retries or finishes a job after a failure. A `free` one costs it no attempt."""
    attempt, outcome, failed_at = ended_attempt
    job.attempts += 1
    job.hold = "applies" if job.hold == "probe" else job.hold
    again: int | None
    if outcome.failure == INTERRUPTED:
        again = None if attempt.once else failed_at
    elif free:
        again = job.due_at  # It keeps its place, and its hold keeps counting from there.
    else:
        job.counted_attempts += 1
        policy = ledger.retry_policy(job.trigger.retry, job.trigger.tags)
        again = next_attempt_at(policy, job.counted_attempts, outcome, failed_at, random)

    if job.cancelling:
        job.finish("cancelled", ledger.now)
    elif again is None:
        job.finish("dead", ledger.now)
        if attempt.tag_list != ALERT_TAG:
            ledger.project.report_dead_letter(ledger.now)
    elif job.has_expired(max(again, failed_at)):
        job.finish("expired", ledger.now)
    else:
        job.triggered_by = "retry"
        job.wait(again)
        return FailedAttempt(attempt, outcome, failed_at, job.status, max(again, failed_at))
    return FailedAttempt(attempt, outcome, failed_at, job.status, next_attempt_at=None)


def _tally(ledger: Ledger, succeeded: int, failures: list[FailedAttempt]) -> None:
    """Adds the outcomes, and the origins that failed, to this minute's totals."""
    now = ledger.now
    kinds = Counter(f.outcome.failure.kind if f.outcome.failure else "http_error" for f in failures)
    outcomes = [("succeeded", succeeded), *kinds.items()]
    ledger.tallies.add(tallies.OUTCOME, now - now % MINUTE_MS, outcomes)
    origins = Counter(failed.attempt.origin for failed in failures)
    ledger.tallies.add(tallies.FAILING, now - now % MINUTE_MS, origins.items())
