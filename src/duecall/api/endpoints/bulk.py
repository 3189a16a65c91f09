"""Many triggers in one call."""

from collections import Counter
from typing import Annotated, get_args

from msgspec import Raw

from duecall.api.backend.access import Caller
from duecall.api.reading.decoding import from_json
from duecall.api.reading.items import ItemReader
from duecall.api.routing import endpoint
from duecall.domain.ids import public_id
from duecall.errors import PayloadTooLarge
from duecall.shapes.base import Input, written
from duecall.shapes.triggers import Bulk, Change, Changes, Declare, Item, Move, Operation, Reference
from duecall.store.commands import ApplyBulk, DeclareScope, Result


# `Bulk` and `Declare` with their items unread, so that one bad item does not hide the next.
class _UnreadBulk(Input):
    upserts: tuple[Raw, ...] = ()
    cancels: tuple[Raw, ...] = ()
    moves: tuple[Raw, ...] = ()
    dry_run: bool = False


class _UnreadDeclare(Input):
    items: tuple[Raw, ...]
    scope: str = "default"
    dry_run: bool = False


@endpoint("POST", "/bulk", idempotent=True)
async def bulk(caller: Caller, body: Annotated[bytes, Bulk]) -> Changes:
    """Create, edit, cancel and move triggers: all of it or none. It uses no quota."""
    given = from_json(body, _UnreadBulk)
    reader = _reader(caller, len(given.upserts) + len(given.cancels) + len(given.moves))
    command = ApplyBulk(
        reader.read("upserts", given.upserts, Item, reader.upsert),
        reader.read("cancels", given.cancels, Reference, reader.named),
        reader.read(
            "moves", given.moves, Move, lambda m: (reader.named(m), m.scheduled_at.strip())
        ),
        given.dry_run,
    )
    reader.finish()
    return _changes(caller.project_id, await caller.send(command))


@endpoint("POST", "/declare", idempotent=True)
async def declare(caller: Caller, body: Annotated[bytes, Declare]) -> Changes:
    """Make a scope's triggers equal to a list: all of it or none. It uses no quota."""
    given = from_json(body, _UnreadDeclare)
    scope = caller.backend.intake.name(given.scope, "scope")
    reader = _reader(caller, len(given.items))
    drafts = reader.read("items", given.items, Item, reader.keyed_draft)
    reader.finish()
    return _changes(
        caller.project_id, await caller.send(DeclareScope(scope, drafts, given.dry_run))
    )


def _reader(caller: Caller, count: int) -> ItemReader:
    backend = caller.backend
    if count > (most := backend.settings.max_items):
        raise PayloadTooLarge(f"body: it has {count:,} items, and at most {most:,} are accepted")
    return ItemReader(backend.intake, caller.project_id, backend.clock.now())


def _changes(project_id: int, results: list[Result]) -> Changes:
    changes = [
        Change(
            r.custom_key,
            None if r.id is None else public_id(project_id, r.id),
            r.kind,
            r.status,
            None if r.scheduled_at is None else written(r.scheduled_at),
            r.operation,
            r.changed_fields,
        )
        for r in results
    ]
    counts = Counter([result.operation for result in results])
    return Changes(changes, {operation: counts[operation] for operation in get_args(Operation)})
