"""The attempts in flight, on all nodes."""

from collections import Counter
from collections.abc import Sequence
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import astuple

from duecall.domain.attempt import Outcome
from duecall.domain.gate import CAPACITY
from duecall.domain.job import Hold
from duecall.shapes.executions import TriggeredBy
from duecall.store.drivers.base import Database

AttemptKey = tuple[int, int]
"""An attempt's project and execution."""


class RunningAttempt(Struct, gc=False):
    """An attempt in flight, with all that recording a success needs. `id` is its execution's."""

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
    calls_back: bool = False
    """Its trigger has a callback setting of its own."""


class EndedAttempt(Struct, gc=False):
    """An attempt whose outcome is known, and has yet to be recorded."""

    attempt: RunningAttempt
    outcome: Outcome
    ended_at: int


_COLUMNS = ", ".join(RunningAttempt.__struct_fields__)
_node_origin_and_tags = attrgetter("node_id", "origin", "tag_list")


class Running:
    """A project's rows in `running`. What it has learnt of them serves the next transaction too."""

    def __init__(self, db: Database, project_id: int) -> None:
        self._db, self._project_id = db, project_id
        self._is_there: dict[int, bool] = {}
        """Whether each execution that it knows of has a row."""
        self._counts: Counter[tuple[int, str, str]] | None = None
        """How many rows there are by node, origin and tags. None until that is asked for."""
        self._changed = False

    def still_there(self, attempts: Sequence[RunningAttempt]) -> set[int]:
        """Returns the ids of those that have a row. The others were recorded or rescued already."""
        is_there = self._is_there
        if unknown := [attempt for attempt in attempts if attempt.id not in is_there]:
            sql = "SELECT id FROM running WHERE job_id IN ? AND project_id = ?"
            rows = self._db.rows(sql, [attempt.job_id for attempt in unknown], self._project_id)
            found = {number for (number,) in rows}
            is_there.update({attempt.id: attempt.id in found for attempt in unknown})
        return {attempt.id for attempt in attempts if is_there[attempt.id]}

    def add(self, attempts: Sequence[RunningAttempt]) -> None:
        self._db.insert("running", _COLUMNS, list(map(astuple, attempts)))
        self._changed = True
        self._is_there.update({attempt.id: True for attempt in attempts})
        if self._counts is not None:
            self._counts.update(map(_node_origin_and_tags, attempts))

    def remove(self, attempts: Sequence[RunningAttempt]) -> None:
        """Deletes the rows of attempts that are `still_there`."""
        rows = [(attempt.job_id, self._project_id) for attempt in attempts]
        self._db.delete("running", "job_id, project_id", rows)
        self._changed = True
        for attempt in attempts:
            del self._is_there[attempt.id]
        if self._counts is not None:
            self._counts -= Counter(map(_node_origin_and_tags, attempts))

    def take_changed(self) -> bool:
        """Returns whether rows were added or deleted since this was last asked."""
        changed, self._changed = self._changed, False
        return changed

    def by_gate(self) -> Counter[str]:
        """Returns how many attempts take up room in each gate."""
        counts: Counter[str] = Counter()
        for (_, origin, tag_list), count in self.load_counts().items():
            counts[CAPACITY + origin] += count
            for tag in tag_list.split():
                counts[tag] += count
        return counts

    def of_other_nodes(self, node_id: int) -> Counter[str]:
        """Returns how many attempts the other nodes have at each origin."""
        counts: Counter[str] = Counter()
        for (node, origin, _), count in self.load_counts().items():
            if node != node_id:
                counts[origin] += count
        return counts

    def load_counts(self) -> Counter[tuple[int, str, str]]:
        """Returns the number of attempts by node, origin and tags, counted at the first call."""
        if self._counts is None:
            sql = """
                SELECT node_id, origin, tag_list, count(*) FROM running WHERE project_id = ?
                GROUP BY 1, 2, 3
            """
            rows = self._db.rows(sql, self._project_id)
            self._counts = Counter({(node, origin, tags): n for node, origin, tags, n in rows})
        return self._counts


def of_project(db: Database, project_id: int) -> list[RunningAttempt]:
    return _select(db, "project_id = ?", project_id)


def strays(db: Database, node_id: int, known: set[AttemptKey]) -> list[RunningAttempt]:
    """Returns a node's attempts other than those. It reads whole rows only if there are any."""
    if known.issuperset(db.rows("SELECT project_id, id FROM running WHERE node_id = ?", node_id)):
        return []
    stored = _select(db, "node_id = ?", node_id)
    return [attempt for attempt in stored if (attempt.project_id, attempt.id) not in known]


def orphaned(db: Database) -> list[RunningAttempt]:
    """Returns the attempts of nodes that have left, or were taken for dead."""
    return _select(db, "node_id NOT IN (SELECT id FROM nodes)")


def _select(db: Database, condition: str, *params: object) -> list[RunningAttempt]:
    rows = db.rows(f"SELECT {_COLUMNS} FROM running WHERE {condition}", *params)
    return [RunningAttempt(*row) for row in rows]
