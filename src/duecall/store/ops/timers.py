"""What a project has to do at a set time, apart from sending: expiry, sweeps and alerts."""

from duecall.domain.alerts import PendingAlert, alert_trigger
from duecall.domain.job import Job
from duecall.domain.trigger import Draft
from duecall.store.ledger import Ledger
from duecall.store.ops import recur, sweep
from duecall.store.tables.jobs import is_running

_EXPIRIES_AT_ONCE = 200


def run_timers(ledger: Ledger) -> None:
    ledger.project.timers_at = None
    for timer in (_expire, recur.resume, sweep.step, _alert):
        ledger.project.run_timers_by(timer(ledger))
    ledger.flush()


def _expire(ledger: Ledger) -> int | None:
    """A job ends at its expiry even while a gate holds it. Returns when to look again."""
    sql = f"""
        SELECT id, expires_at FROM jobs t
        WHERE project_id = ? AND expires_at IS NOT NULL AND finished_at IS NULL
          AND NOT {is_running()}
        ORDER BY expires_at LIMIT ?
    """
    soonest = ledger.db.rows(sql, ledger.project.id, _EXPIRIES_AT_ONCE)
    jobs = ledger.jobs.load(number for number, at in soonest if at < ledger.now)
    ledger.generators.load_for(jobs)
    for job in jobs:
        job.finish("expired", ledger.now)
        recur.advance(ledger, job)
    if jobs:
        return ledger.now
    return soonest[0][1] + 1 if soonest else None


def _alert(ledger: Ledger) -> int | None:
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
