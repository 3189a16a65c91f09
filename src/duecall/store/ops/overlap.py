"""`overlap: skip`: keeps a generator's instances from being under way at the same time."""

from collections.abc import Sequence

from duecall.domain.job import Job
from duecall.domain.units import MINUTE_MS
from duecall.store.ledger import Ledger
from duecall.store.ops import recur

_SHORTEST_WAIT_MS, _LONGEST_WAIT_MS = 1000, MINUTE_MS


def intercept(ledger: Ledger, claimed: Sequence[Job]) -> set[int]:
    """Skips the claimed instances that would overlap an earlier one, and returns their ids.

    An instance that makes up for a missed occurrence (`runMissed`) is delayed, and not skipped.
    In a project over its limit on waiting triggers, every generator is treated as `overlap: skip`.
    The claim holds the project's lock, so this sees what every node is running.
    """
    crowded = ledger.holdings.has_too_many_waiting()
    guarded = {
        generator.id: job
        for job in claimed
        if (crowded or job.trigger.overlap == "skip")
        and (generator := recur.generator_waiting_on(ledger, job))
    }
    if not guarded:
        return set()
    now, stopped = ledger.now, set()
    for earlier in under_way(ledger, list(guarded)):
        job = guarded[earlier.generator_id or 0]
        if job.id in stopped or job.has_expired(now):
            continue
        stopped.add(job.id)
        if job.trigger.run_missed and job.scheduled_at <= job.created_at:
            job.due_at = now + min(max(earlier.due_at - now, _SHORTEST_WAIT_MS), _LONGEST_WAIT_MS)
        else:
            job.finish("skipped", now)
            recur.advance(ledger, job)
    return stopped


def under_way(ledger: Ledger, generator_ids: list[int]) -> list[Job]:
    """Returns those generators' instances that run, retry or are due, except the pending ones."""
    return [
        job
        for job in ledger.jobs.unfinished_of(generator_ids)
        if (job.running or job.attempts or job.due_at <= ledger.now)
        and not recur.generator_waiting_on(ledger, job)
    ]
