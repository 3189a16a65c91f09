"""The attempts in flight, on all nodes."""

from collections import Counter
from collections.abc import Sequence
from operator import attrgetter

from msgspec import Struct

from duecall.domain.attempt import Outcome
from duecall.domain.gate import CAPACITY
from duecall.domain.job import Hold
from duecall.shapes.executions import TriggeredBy
from duecall.store.drivers.base import Database


class RunningAttempt(Struct, gc=False):
    """A running execution, with all that recording a success needs."""

    job_id: int
    project_id: int
    id: int
    node_id: int
    origin: str
    tag_list: str
    hold: Hold
    once: bool
    timeout_ms: int
    started_at: int
    scheduled_at: int
    attempt: int
    triggered_by: TriggeredBy
    custom_key: str | None


EndedAttempt = tuple[RunningAttempt, Outcome, int]
"""An attempt, how it ended, and when."""

_COLUMNS = ", ".join(RunningAttempt.__struct_fields__)
_row = attrgetter(*RunningAttempt.__struct_fields__)


def add(db: Database, running_attempts: Sequence[RunningAttempt]) -> None:
    db.insert("running", _COLUMNS, list(map(_row, running_attempts)))


def remove(db: Database, project_id: int, running_attempts: Sequence[RunningAttempt]) -> set[int]:
    """The ids of those that were still there. The others were rescued, so they no longer count."""
    sql = "DELETE FROM running WHERE job_id IN ? AND project_id = ? AND id + 0 IN ? RETURNING id"
    rows = db.rows(
        sql, [f.job_id for f in running_attempts], project_id, [f.id for f in running_attempts]
    )
    return {number for (number,) in rows}


def by_gate(db: Database, project_id: int) -> Counter[str]:
    sql = "SELECT origin, tag_list, count(*) FROM running WHERE project_id = ? GROUP BY 1, 2"
    counts: Counter[str] = Counter()
    for origin, tag_list, count in db.rows(sql, project_id):
        for name in gate_names(origin, tag_list):
            counts[name] += count
    return counts


def gate_names(origin: str, tag_list: str) -> list[str]:
    """The gates in which an attempt takes up room."""
    return [CAPACITY + origin, *tag_list.split()]


def of_project(db: Database, project_id: int) -> list[RunningAttempt]:
    return _select(db, "project_id = ?", project_id)


def of_node(db: Database, node_id: int) -> list[RunningAttempt]:
    return _select(db, "node_id = ?", node_id)


def orphaned(db: Database) -> list[RunningAttempt]:
    return _select(db, "node_id NOT IN (SELECT id FROM nodes)")


def _select(db: Database, condition: str, *params: object) -> list[RunningAttempt]:
    rows = db.rows(f"SELECT {_COLUMNS} FROM running WHERE {condition}", *params)
    return [RunningAttempt(*row) for row in rows]
