"""The rows of gates. A gate with nothing to remember has none."""

from collections.abc import Iterable

from msgspec.structs import astuple

from duecall.domain.gate import Gate
from duecall.domain.project import Project
from duecall.store.drivers.base import Database, Row

_STATE = ", ".join(Gate.__struct_fields__[1:])


class Gates:
    def __init__(self, db: Database, project: Project) -> None:
        self._db, self._project = db, project
        self._known: dict[str, Gate] = {}
        self._stored: dict[str, Row] = {}

    def load(self, names: Iterable[str]) -> dict[str, Gate]:
        names = set(names)
        if missing := list(names - self._known.keys()):
            self._select("name IN ?", missing)
        return {name: self._known.get(name) or self._blank(name) for name in names}

    def due(self, now: int, limit: int) -> list[Gate]:
        return self._select("due_at <= ? ORDER BY due_at LIMIT ?", now, limit)

    def starting_with(self, prefix: str) -> list[Gate]:
        return self._select("name >= ? AND name < ?", *name_range(prefix))

    def _blank(self, name: str) -> Gate:
        gate = self._known[name] = Gate(name)
        return gate

    def _select(self, condition: str, *params: object) -> list[Gate]:
        sql = f"SELECT name, {_STATE} FROM gates WHERE project_id = ? AND {condition}"
        rows = self._db.rows(sql, self._project.id, *params)
        for row in rows:
            if row[0] not in self._known:
                self._known[row[0]], self._stored[row[0]] = Gate(*row), row
        return [self._known[row[0]] for row in rows]

    def wake_for_room(self, names: Iterable[str], now: int) -> None:
        """Attempts behind these gates have ended."""
        waiting = "name IN ? AND reason IN ('concurrency', 'capacity')"
        self._wake(waiting, [list(names)], now)

    def wake_for_policy(self, tag: str, now: int) -> None:
        if tag.endswith("*"):
            self._wake("name >= ? AND name < ? AND oldest IS NOT NULL", name_range(tag[:-1]), now)
        else:
            self._wake("name = ? AND oldest IS NOT NULL", [tag], now)

    def _wake(self, condition: str, params: Iterable[object], now: int) -> None:
        self.flush()
        sql = f"UPDATE gates SET due_at = ? WHERE project_id = ? AND {condition} RETURNING 1"
        if self._db.rows(sql, now, self._project.id, *params):
            self._project.claim_by(now)

    def flush(self) -> None:
        if not self._known:
            return
        project_id, kept, emptied = self._project.id, [], []
        for name, gate in self._known.items():
            if gate.oldest is None and not gate.keep_until:
                if name in self._stored:
                    emptied.append((name, project_id))
            elif (row := astuple(gate)) != self._stored.get(name):
                kept.append((project_id, *row))
                if gate.due_at is not None:
                    self._project.claim_by(gate.due_at)
        self._db.upsert("gates", "project_id, name", _STATE, kept)
        self._db.delete("gates", "name, project_id", emptied)
        self._known, self._stored = {}, {}


def name_range(prefix: str) -> tuple[str, str]:
    """Every name that starts with `prefix` lies between these."""
    return prefix, prefix + "\U0010ffff"
