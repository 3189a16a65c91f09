"""Recording how attempts ended, and deciding what follows a failure."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from random import Random

from duecall.domain.attempt import INTERRUPTED
from duecall.domain.gate import CAPACITY, OUTAGE, limited_tags
from duecall.domain.job import Job
from duecall.domain.notices import is_notice
from duecall.domain.retry import next_attempt_at
from duecall.domain.units import MINUTE_MS
from duecall.store.ledger import Ledger
from duecall.store.ops import capacity, credentials, hold, retry_after
from duecall.store.tables import executions, tallies
from duecall.store.tables.executions import FailedAttempt
from duecall.store.tables.running import EndedAttempt, RunningAttempt


def reads_for(ledger: Ledger, ended_attempts: Sequence[EndedAttempt]) -> list[Callable[[], object]]:
    """Returns functions that read ahead what `record` will need, to be run together."""
    if not ended_attempts:
        return []
    attempts = [ended.attempt for ended in ended_attempts]
    origins = {attempt.origin for attempt in attempts}
    may_hold = ledger.project.config.hold_seconds or not ledger.row.is_read
    kinds = (CAPACITY, OUTAGE) if may_hold else (CAPACITY,)
    gates = [kind + origin for origin in origins for kind in kinds]
    failed = [ended.attempt.job_id for ended in ended_attempts if not ended.outcome.succeeded]
    return [
        partial(ledger.running.still_there, attempts),
        partial(ledger.gates.load, gates),
        partial(ledger.jobs.load, failed),
        ledger.running.load_counts,
    ]


def record(ledger: Ledger, ended_attempts: Sequence[EndedAttempt], random: Random) -> None:
    """Stores how attempts ended, and retries or finishes their jobs.

    It is safe to repeat, and to do late: only an attempt that is still running counts.
    """
    by_id = {ended.attempt.id: ended for ended in ended_attempts}
    counting = ledger.running.still_there([ended.attempt for ended in by_id.values()])
    ended_attempts = [ended for number, ended in by_id.items() if number in counting]
    _make_room(ledger, [ended.attempt for ended in ended_attempts])
    retry_after.observe(ledger, ended_attempts)
    capacity.learn(ledger, ended_attempts)
    if ledger.project.config.hold_seconds:
        hold.observe(ledger, ended_attempts)

    successes: list[EndedAttempt] = []
    others: list[EndedAttempt] = []
    for ended in ended_attempts:
        (successes if ended.outcome.succeeded else others).append(ended)
    jobs = ledger.jobs.end_attempts(
        [ended.attempt for ended in successes], [ended.attempt for ended in others], ledger.now
    )
    failures = []
    for ended in others:
        job = jobs[ended.attempt.job_id]
        if not ended.outcome.unsent:
            failures.append(_fail(ledger, job, ended, random))
        elif job.cancelling:
            job.finish("cancelled", ledger.now)
    credentials.name_in_outcomes(
        ledger, [(jobs[f.attempt.job_id], f.outcome) for f in failures if _was_interrupted(f)]
    )
    ledger.holdings.count_executions(ended.outcome for ended in chain(successes, failures))
    executions.add(ledger.db, successes, failures, ledger.settings.connect_timeout_ms)
    _tally(ledger, len(successes), failures)


def _was_interrupted(ended: EndedAttempt) -> bool:
    return ended.outcome.failure == INTERRUPTED


def _make_room(ledger: Ledger, attempts: list[RunningAttempt]) -> None:
    """Wakes the gates in which those attempts took up room."""
    tags = {tag for tag_list in {a.tag_list for a in attempts} for tag in tag_list.split()}
    names = limited_tags(ledger.policies, tags)
    names += [CAPACITY + origin for origin in {attempt.origin for attempt in attempts}]
    ledger.gates.wake_for_room(names, ledger.now)


def _fail(ledger: Ledger, job: Job, ended: EndedAttempt, random: Random) -> FailedAttempt:
    """Retries or finishes a job after a failure."""
    attempt, outcome, failed_at = ended.attempt, ended.outcome, ended.ended_at
    job.attempts += 1
    job.hold = "applies" if job.hold == "probe" else job.hold
    again: int | None
    if _was_interrupted(ended):
        again = None if attempt.once else failed_at
    elif (again := hold.retry_at(ledger, job, ended)) is None:
        if not retry_after.spares(ledger, job, ended):
            job.counted_attempts += 1
        policy = ledger.retry_policy(job.trigger.retry, job.trigger.tags)
        again = next_attempt_at(policy, max(job.counted_attempts, 1), outcome, failed_at, random)

    if job.cancelling:
        job.finish("cancelled", ledger.now)
    elif again is None and not is_notice(job.trigger.tags):
        job.finish("dead", ledger.now)
        ledger.project.note_dead_letter(attempt.id, ledger.now)
    elif again is None or job.has_expired(max(again, failed_at)):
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
