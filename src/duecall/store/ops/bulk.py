"""`/bulk`: upserts, cancels and moves, all or none."""

from duecall.store.commands import ApplyBulk, Named, Result
from duecall.store.ledger import Ledger
from duecall.store.ops.cancel import once_held, stop_named
from duecall.store.ops.move import move
from duecall.store.ops.upsert import result, upsert


def apply_bulk(ledger: Ledger, command: ApplyBulk) -> list[Result]:
    named = command.cancels + [name for name, _ in command.moves]
    keys = [draft.trigger.custom_key for draft in command.upserts] + [n.custom_key for n in named]
    with ledger.all_or_nothing(command.dry_run):
        ledger.load_ahead([key for key in keys if key is not None], [n.id for n in named if n.id])
        results = [upsert(ledger, draft) for draft in command.upserts]
        results += _cancel(ledger, command.cancels)
        results += move(ledger, command.moves, command.rules)
    return without_new_ids(results) if command.dry_run else results


def without_new_ids(results: list[Result]) -> list[Result]:
    """Returns the results of a dry run without ids for what it would have created."""
    for created in results:
        if created.operation == "created":
            created.id = None
    return results


def _cancel(ledger: Ledger, names: list[Named]) -> list[Result]:
    tried = [(named.custom_key, *stop_named(ledger, named)) for named in names]
    finished = once_held(ledger, [key for key, _, found in tried if key and found is None])
    return [
        result(ledger, "cancelled" if stopped else "unchanged", trigger)
        if (trigger := found or finished.get(key or ""))
        else Result("not_found", key)
        for key, stopped, found in tried
    ]
