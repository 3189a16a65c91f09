"""Recording how attempts ended, and deciding what follows a failure."""

from collections import Counter
from collections.abc import Sequence
from random import Random

from duecall.domain.alerts import ALERT_TAG
from duecall.domain.attempt import INTERRUPTED
from duecall.domain.job import Job
from duecall.domain.retry import next_attempt_at
from duecall.domain.units import HOUR_MS, MINUTE_MS
from duecall.store import executions, running, tallies
from duecall.store.executions import Setback
from duecall.store.ledger import Ledger
from duecall.store.ops import hold
from duecall.store.running import Landing


def record(ledger: Ledger, landings: Sequence[Landing], random: Random) -> None:
    """Safe to repeat, and to do late: only an attempt that is still running counts."""
    db, project, now = ledger.db, ledger.project, ledger.now
    counting = running.remove(db, project.id, [flight for flight, _, _ in landings])
    landings = list({n[0].id: n for n in landings if n[0].id in counting}.values())
    places = {(flight.origin, flight.tag_list) for flight, _, _ in landings}
    ledger.gates.wake_for_room({name for p in places for name in running.gate_names(*p)}, now)
    free, openers = hold.observe(ledger, landings) if project.config.hold_seconds else (set(), [])

    successes: list[Landing] = []
    others: list[Landing] = []
    for landing in landings:
        outcome = landing[1]
        succeeded = outcome.failure is None and 200 <= (outcome.http_status or 0) <= 299
        (successes if succeeded else others).append(landing)
    ledger.jobs.complete(
        [flight.job_id for flight, _, _ in successes if flight.attempt == 1],
        [flight.job_id for flight, _, _ in successes if flight.attempt > 1],
        now,
    )
    jobs = ledger.jobs.load_unplaced(flight.job_id for flight, _, _ in others)
    failures = []
    for landing in others:
        flight, outcome, _ = landing
        job = jobs[flight.job_id]
        if not outcome.unsent:
            failures.append(_fail(ledger, job, landing, flight.id in free, random))
        elif job.cancelling:
            job.finish("cancelled", now)
    executions.add(db, successes, failures, ledger.settings.connect_timeout_ms)
    _tally(ledger, len(successes), failures)
    ledger.flush()
    if openers:
        hold.refund(ledger, openers)


def _fail(ledger: Ledger, job: Job, landing: Landing, free: bool, random: Random) -> Setback:
    flight, outcome, failed_at = landing
    job.attempts += 1
    job.hold = "applies" if job.hold == "probe" else job.hold
    again: int | None
    if outcome.failure == INTERRUPTED:
        again = None if flight.once else failed_at
    elif free:
        again = job.due_at  # It keeps its place, and its hold keeps counting from there.
    else:
        job.spent += 1
        policy = ledger.retry_policy(job.trigger.retry, job.trigger.tags)
        again = next_attempt_at(policy, job.spent, outcome, failed_at, random)

    if job.cancelling:
        job.finish("cancelled", ledger.now)
    elif again is None:
        job.finish("dead", ledger.now)
        if flight.tag_list != ALERT_TAG:
            ledger.project.report_dead_letter(ledger.now)
    elif job.has_expired(max(again, failed_at)):
        job.finish("expired", ledger.now)
    else:
        job.triggered_by = "retry"
        job.wait(again)
        return landing, job.status, max(again, failed_at)
    return landing, job.status, None


def _tally(ledger: Ledger, succeeded: int, failures: list[Setback]) -> None:
    now = ledger.now
    landings = [landing for landing, _, _ in failures]
    kinds = Counter(o.failure.kind if o.failure else "http_error" for _, o, _ in landings)
    outcomes = [("succeeded", succeeded), *kinds.items()]
    ledger.tallies.add(tallies.OUTCOME, now - now % MINUTE_MS, outcomes)
    origins = Counter(flight.origin for flight, _, _ in landings)
    ledger.tallies.add(tallies.FAILING, now - now % HOUR_MS, origins.items())
