"""How a generator moves from one instance to the next."""

from duecall.domain.generator import Generator
from duecall.domain.job import Job, expiry
from duecall.domain.trigger import Draft
from duecall.store.ledger import Ledger

MOST_MISSED = 1000
# Requests that start in the same instant can arrive in any order.
_CATCH_UP_SPACING_MS = 20


def pending_instance(ledger: Ledger, generator: Generator) -> Job | None:
    return ledger.jobs.get(generator.pending_id) if generator.pending_id else None


def generator_waiting_on(ledger: Ledger, job: Job) -> Generator | None:
    """The generator whose pending instance this is."""
    generator = ledger.generators.get(job.generator_id) if job.generator_id else None
    return generator if generator and generator.pending_id == job.id else None


def plan(ledger: Ledger, generator: Generator, at: int | None, pending: Job | None = None) -> None:
    """Make the generator's pending instance the one for that occurrence, if it has one."""
    trigger, now, at = generator.trigger, ledger.now, generator.first_still_in(at)
    if at is None or (trigger.expires_at is not None and at >= trigger.expires_at):
        generator.finish("expired", now)
        if pending:
            pending.finish("expired", now)
        return
    job = pending or Job(ledger.next_id(), trigger, now, generator_id=generator.id)
    job.define(Draft(trigger, generator.body, at, past_dated=False), now)
    if pending:
        ledger.jobs.file(job)
    else:
        job.due_at = at if at > now else now + _CATCH_UP_SPACING_MS
        generator.pending_id = job.id
        ledger.jobs.add(job)


def advance(ledger: Ledger, job: Job) -> None:
    """This job has started, or never will. If it was a pending instance, plan the next."""
    if not (generator := generator_waiting_on(ledger, job)):
        return
    cron, now = generator.cron, ledger.now
    at = cron.next_after(max(job.scheduled_at, generator.last_at))
    if at is not None and at <= now:
        if generator.trigger.run_missed:
            at = cron.oldest_of_last(MOST_MISSED, at, now)
        elif job.status == "expired":  # It stood for none of the missed ones, so the latest may.
            at = cron.oldest_of_last(1, at, now)
        else:
            at = cron.next_after(now)
    if job.scheduled_at <= now:
        generator.last_at = max(generator.last_at, job.scheduled_at)
    else:
        generator.take_out(job.scheduled_at, now)
    plan(ledger, generator, at)


def skip_ahead(ledger: Ledger, job: Job) -> None:
    """Move a pending instance that is too far behind up to the oldest occurrence still owed."""
    generator = generator_waiting_on(ledger, job)
    if generator and generator.trigger.run_missed and generator.last_at < job.scheduled_at:
        at = generator.cron.oldest_of_last(MOST_MISSED, job.scheduled_at, ledger.now)
        job.scheduled_at, job.due_at = at, max(job.due_at, at)
        job.expires_at = expiry(job.trigger, at)
