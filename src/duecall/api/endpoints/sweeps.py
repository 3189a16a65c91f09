"""Replaying or cancelling everything that a filter matches."""

from duecall.api.backend.access import Caller
from duecall.api.routing import endpoint
from duecall.domain.ids import private_id, public_id
from duecall.errors import BadRequest
from duecall.shapes.queries import (
    CancelMatching,
    JobFilter,
    Matched,
    ReplayMatching,
    Sweep,
    SweepList,
)
from duecall.store.commands import StartCancel, StartReplay, StopSweep
from duecall.store.reads import project as reads
from duecall.store.tables import sweeps


@endpoint("POST", "/executions/replay", idempotent=True)
async def replay_matching(caller: Caller, body: ReplayMatching) -> Matched:
    """Replay every dead letter that matches a filter, each once, at a set rate."""
    return await _start(caller, StartReplay(body, await _count(caller, body)))


@endpoint("POST", "/jobs/cancel", idempotent=True)
async def cancel_matching(caller: Caller, body: CancelMatching) -> Matched:
    """Cancel every waiting job that matches a filter."""
    if body.filter == JobFilter():
        raise BadRequest(
            "filter: an empty one would cancel everything; "
            "give at least one of status, id, customKey, tag, generatorId, from and to"
        )
    return await _start(caller, StartCancel(body, await _count(caller, body)))


async def _count(caller: Caller, request: ReplayMatching | CancelMatching) -> int:
    backend = caller.backend
    return await backend.query(sweeps.count, caller.project_id, request, backend.clock.now())


async def _start(caller: Caller, command: StartReplay | StartCancel) -> Matched:
    if command.request.dry_run:
        return Matched(command.count, None)
    count, sweep_id = await caller.send(command)
    return Matched(count, None if sweep_id is None else public_id(caller.project_id, sweep_id))


@endpoint("GET", "/sweeps")
async def list_sweeps(caller: Caller) -> SweepList:
    """List the latest hundred replays and cancels by filter."""
    return await caller.read(reads.list_sweeps)


@endpoint("GET", "/sweeps/{id}")
async def get_sweep(caller: Caller, id: str) -> Sweep:
    """See how far a replay or a cancel by filter has got."""
    return await caller.read(reads.get_sweep, id)


@endpoint("DELETE", "/sweeps/{id}")
async def stop_sweep(caller: Caller, id: str) -> None:
    """Stop a replay or a cancel by filter where it is."""
    await caller.send(StopSweep(private_id(caller.project_id, id)))
