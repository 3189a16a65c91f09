"""What a project has to do at a set time, apart from sending."""

from duecall.domain.alerts import PendingAlert, alert_trigger
from duecall.domain.job import Job
from duecall.domain.trigger import Draft
from duecall.store.ledger import Ledger
from duecall.store.ops import recur, rezone, sweep
from duecall.store.tables import waiting_jobs

_EXPIRIES_AT_ONCE = 200


def run_timers(ledger: Ledger) -> None:
    """Does a bounded step of each kind of timed work, and notes when the next is due."""
    ledger.project.timers_at = None
    for timer in (_expire, rezone.step, recur.resume, sweep.step, _alert):
        ledger.project.run_timers_by(timer(ledger))


def _expire(ledger: Ledger) -> int | None:
    """Ends the jobs that have expired, also those that a gate holds. Returns when to look again."""
    soonest = waiting_jobs.soonest_expiries(ledger.db, ledger.project.id, _EXPIRIES_AT_ONCE)
    jobs = ledger.jobs.load(expiry.job_id for expiry in soonest if expiry.at < ledger.now)
    ledger.generators.load_for(jobs)
    rezone.correct(ledger, jobs)
    for job in jobs:
        if job.waiting and job.has_expired(ledger.now):
            job.finish("expired", ledger.now)
            recur.advance(ledger, job)
    if jobs:
        return ledger.now
    return soonest[0].at + 1 if soonest else None


def _alert(ledger: Ledger) -> int | None:
    """Makes the job that carries the pending alert, if it is due. Returns when it will be."""
    project, now = ledger.project, ledger.now
    pending_alert, config = project.pending_alert, project.config
    if pending_alert.due_at is None or pending_alert.due_at > now:
        return pending_alert.due_at
    body = pending_alert.message(project.name)
    project.pending_alert = PendingAlert(sent_at=now if body else pending_alert.sent_at)
    if body and config.alerts_url:
        trigger = alert_trigger(config.alerts_url, config.alerts_origin)
        job = Job(ledger.next_id(), trigger, now)
        job.define(Draft(trigger, body, now, past_dated=False), now)
        job.hold = "over"
        ledger.jobs.add(job)
    return None
