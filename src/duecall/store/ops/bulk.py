"""`/bulk`: upserts, cancels and moves, all or none."""

from duecall.domain.guard import Guard
from duecall.domain.intake import MOST_PROBLEMS, Intake, invalid_items
from duecall.domain.job import Job
from duecall.errors import BadRequest
from duecall.store.commands import ApplyBulk, Named, Result
from duecall.store.ledger import Ledger
from duecall.store.ops.cancel import once_held, stop_named
from duecall.store.ops.upsert import put, result, upsert


def apply_bulk(ledger: Ledger, command: ApplyBulk) -> list[Result]:
    named = command.cancels + [name for name, _ in command.moves]
    keys = [draft.trigger.custom_key for draft in command.upserts] + [n.custom_key for n in named]
    with ledger.all_or_nothing(command.dry_run):
        ledger.load_ahead([key for key in keys if key is not None], [n.id for n in named if n.id])
        results = [upsert(ledger, draft) for draft in command.upserts]
        results += _cancel(ledger, command.cancels)
        results += _move(ledger, command.moves)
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


def _move(ledger: Ledger, moves: list[tuple[Named, str]]) -> list[Result]:
    """Moves triggers to new times, which are read here because they depend on the stored zone."""
    intake = Intake(ledger.settings, Guard(()))
    results, problems = [], []
    for position, (named, when) in enumerate(moves):
        key = named.custom_key
        found = ledger.trigger(named.id) if key is None else ledger.holder(key)
        if found is None:
            results.append(Result("not_found", key))
        elif not (found.editable if isinstance(found, Job) else found.status == "active"):
            results.append(result(ledger, "unchanged", found))
        else:
            try:
                draft = intake.moved(found, ledger.key_held_by(found), when, ledger.now)
                results.append(put(ledger, draft, found))
            except BadRequest as error:
                problems += error.inside(f"moves[{position}]")
                if len(problems) >= MOST_PROBLEMS:
                    break
    if problems:
        raise invalid_items(problems)
    return results
