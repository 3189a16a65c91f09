"""Cancelling."""

from duecall.domain.job import Generator, Job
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
    if isinstance(found, Generator):
        raise Gone("Generator is no longer active")
    raise Gone("Job is no longer in registered state")


def stop_named(ledger: Ledger, named: Named) -> tuple[bool, Job | Generator | None]:
    """Whether anything stopped, and the trigger that the name stands for."""
    if named.custom_key is None:
        found = ledger.trigger(named.id)
        return found is not None and stop(ledger, found), found
    jobs = ledger.jobs.under_key(named.custom_key)
    triggers: list[Job | Generator] = [*ledger.generators.under_key(named.custom_key), *jobs[::-1]]
    stopped = [trigger for trigger in triggers if stop(ledger, trigger)]
    if not stopped:
        return False, next(iter(triggers), None)
    for job in jobs:
        job.cancelling = job.running
    return True, stopped[0]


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
    for table, book in (("jobs", ledger.jobs), ("generators", ledger.generators)):
        sql = f"SELECT id + 0 FROM {table} WHERE custom_key = ? AND project_id = ? LIMIT 1"
        for trigger in book.load(number for (number,) in ledger.db.each(sql, wanted)):
            found[trigger.trigger.custom_key or ""] = trigger
    return found
