"""Cancelling."""

from collections.abc import Sequence

from duecall.domain.generator import Generator
from duecall.domain.job import Job
from duecall.errors import Gone, NotFound
from duecall.store.commands import Cancel, Named
from duecall.store.ledger import Ledger
from duecall.store.ops import recur


def cancel(ledger: Ledger, command: Cancel) -> None:
    stopped, found = stop_named(ledger, command.trigger)
    if stopped:
        return
    if found is None and (key := command.trigger.custom_key) is not None:
        ledger.flush()
        found = once_held(ledger, [key]).get(key)
    if found is None:
        raise NotFound("Trigger not found")
    raise too_late(found)


def too_late(trigger: Job | Generator) -> Gone:
    if isinstance(trigger, Generator):
        return Gone("Generator is no longer active")
    return Gone("Job is no longer in registered state")


def stop_named(ledger: Ledger, named: Named) -> tuple[bool, Job | Generator | None]:
    """Whether anything stopped, and the trigger that the name stands for.

    If anything did, nothing under that name is tried again, not even what is running now.
    """
    triggers: list[Job | Generator]
    if (key := named.custom_key) is not None:
        triggers = [*ledger.generators.under_key(key), *ledger.jobs.under_key(key)[::-1]]
    elif isinstance(found := ledger.trigger(named.id), Generator) and found.status == "active":
        triggers = [found, *ledger.jobs.unfinished_of(found.id)]
    else:
        triggers = [found] if found else []
    if not (stopped := stop_all(ledger, triggers)):
        return False, next(iter(triggers), None)
    for job in triggers:
        if isinstance(job, Job):
            job.cancelling = job.running
    return True, stopped


def stop_all(ledger: Ledger, triggers: Sequence[Job | Generator]) -> Job | Generator | None:
    """Returns the first that stopped."""
    stopped = [trigger for trigger in triggers if stop(ledger, trigger)]
    return stopped[0] if stopped else None


def stop(ledger: Ledger, trigger: Job | Generator) -> bool:
    """Cancel it, unless it is running or has finished."""
    if trigger.finished_at is not None:
        return False
    if isinstance(trigger, Generator):
        if pending := recur.pending_instance(ledger, trigger):
            pending.finish("cancelled", ledger.now)
    elif trigger.running:
        return False
    else:
        recur.advance(ledger, trigger)
    trigger.finish("cancelled", ledger.now)
    # If it was declared and has not fired, the next /declare brings it back.
    key = trigger.trigger.custom_key
    if key is not None and (isinstance(trigger, Generator) or not trigger.attempts):
        ledger.declarations.drop(key, trigger.id)
    return True


def once_held(ledger: Ledger, keys: list[str]) -> dict[str, Job | Generator]:
    """For each key that the database knows, a trigger that had it."""
    wanted = [(key, ledger.project.id) for key in keys]
    found: dict[str, Job | Generator] = {}
    for table, identity_map in (("jobs", ledger.jobs), ("generators", ledger.generators)):
        sql = f"SELECT id + 0 FROM {table} WHERE custom_key = ? AND project_id = ? LIMIT 1"
        for trigger in identity_map.load(number for (number,) in ledger.db.each(sql, wanted)):
            found[trigger.trigger.custom_key or ""] = trigger
    return found
