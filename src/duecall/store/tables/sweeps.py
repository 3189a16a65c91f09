"""The rows of sweeps."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from duecall.shapes.queries import CancelMatching, ReplayMatching
from duecall.store.drivers.base import Database
from duecall.store.search.selection import Selection

_COLUMNS = "action, request, created_at, count, done, status, due_at, position"


class Sweep(Struct):
    id: int
    request: ReplayMatching | CancelMatching
    created_at: int
    count: int
    done: int = 0
    status: Literal["running", "finished", "stopped"] = "running"
    due_at: int | None = None
    """When it takes its next step. None once it has ended."""
    position: str | None = None
    """How far along its index it has walked."""

    @property
    def action(self) -> Literal["replay", "cancel"]:
        return "replay" if isinstance(self.request, ReplayMatching) else "cancel"

    @property
    def stops_generators(self) -> bool:
        return isinstance(self.request, CancelMatching) and self.request.recurring == "stop"

    def selection(self, project_id: int) -> Selection:
        return Selection(project_id, self.request, self.created_at, self.id)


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
