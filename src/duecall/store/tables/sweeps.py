"""The rows of sweeps."""

from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from duecall.shapes.queries import CancelMatching, ReplayMatching
from duecall.store.drivers.base import Database
from duecall.store.search import filters
from duecall.store.search.index_walk import Search
from duecall.store.tables.jobs import is_running

_COLUMNS = "action, request, created_at, count, done, status, due_at, position"

_EXPIRY = "SELECT 1 FROM jobs j WHERE j.id = t.job_id AND j.project_id = t.project_id"


class Sweep(Struct):
    id: int
    request: ReplayMatching | CancelMatching
    created_at: int
    count: int
    done: int = 0
    status: Literal["running", "finished", "stopped"] = "running"
    due_at: int | None = None
    position: str | None = None

    @property
    def action(self) -> Literal["replay", "cancel"]:
        return "replay" if isinstance(self.request, ReplayMatching) else "cancel"


def search(
    project_id: int, request: ReplayMatching | CancelMatching, now: int, before_id: int
) -> Search:
    """What a sweep that began at `now`, with that id, acts on."""
    if isinstance(request, ReplayMatching):
        found = filters.executions(project_id, replace(request.filter, dead_letter_only=True), now)
        found.also("t.dead_at <= ?", now)
        found.also(f"({_EXPIRY} AND j.expires_at < ?) IS NULL", now)
    else:
        found = filters.jobs(project_id, request.filter, now)
        found.also(f"t.finished_at IS NULL AND NOT {is_running()}")
    found.before(before_id)
    return found


def count(db: Database, project_id: int, request: ReplayMatching | CancelMatching, now: int) -> int:
    return search(project_id, request, now, 2**63 - 1).count(db)


def save(db: Database, project_id: int, sweep: Sweep) -> None:
    number, request, *state = msgspec.structs.astuple(sweep)
    row = (project_id, number, sweep.action, msgspec.msgpack.encode(request), *state)
    db.upsert("sweeps", "project_id, id", _COLUMNS, [row])


def get(db: Database, project_id: int, number: int) -> Sweep | None:
    return next(iter(_select(db, project_id, "AND id = ?", number)), None)


def soonest(db: Database, project_id: int, limit: int) -> list[Sweep]:
    return _select(db, project_id, "AND due_at IS NOT NULL ORDER BY due_at LIMIT ?", limit)


def newest(db: Database, project_id: int, limit: int) -> list[Sweep]:
    return _select(db, project_id, "ORDER BY id DESC LIMIT ?", limit)


def _select(db: Database, project_id: int, rest: str, *params: object) -> list[Sweep]:
    sql = f"SELECT id, {_COLUMNS} FROM sweeps WHERE project_id = ? {rest}"
    found = []
    for number, action, packed, *state in db.rows(sql, project_id, *params):
        kind: Any = ReplayMatching if action == "replay" else CancelMatching
        found.append(Sweep(number, msgspec.msgpack.decode(packed, type=kind), *state))
    return found
