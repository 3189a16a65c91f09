"""The rows that say what each scope of `/declare` last asked for."""

from msgspec import Struct

from duecall.domain.trigger import Trigger, pack_trigger
from duecall.domain.unreadable import read_trigger
from duecall.store.drivers.base import Database, Row


class Declaration(Struct, gc=False):
    trigger_id: int
    scheduled_at: int
    trigger: Trigger


class Declarations:
    def __init__(self, db: Database, project_id: int) -> None:
        self._db, self._project_id = db, project_id
        self.forget()

    def forget(self) -> None:
        self._dropped: list[tuple[str, int]] = []
        self._replaced: dict[str, Row | None] = {}
        """The new row under each key, or None if that has been dropped again."""
        self._put_as: dict[str, int] = {}

    def of_scope(self, scope: str) -> dict[str, Declaration]:
        sql = """
            SELECT custom_key, trigger_id, scheduled_at, definition FROM declarations
            WHERE scope = ? AND project_id = ?
        """
        rows = self._db.rows(sql, scope, self._project_id)
        return {key: Declaration(n, at, read_trigger(packed, key)) for key, n, at, packed in rows}

    def scopes_of(self, keys: list[str]) -> dict[str, str]:
        sql = "SELECT custom_key, scope FROM declarations WHERE custom_key IN ? AND project_id = ?"
        return dict(self._db.rows(sql, keys, self._project_id))

    def put(self, scope: str, key: str, declared: Declaration) -> None:
        values = (declared.trigger_id, declared.scheduled_at, pack_trigger(declared.trigger))
        self._replaced[key] = (key, self._project_id, scope, *values)
        self._put_as[key] = declared.trigger_id

    def drop(self, key: str, trigger_id: int) -> None:
        """Forgets a key's declaration, if it was declared as that trigger."""
        if key not in self._replaced:
            self._dropped.append((key, trigger_id))
        elif self._put_as[key] == trigger_id:
            self._replaced[key] = None

    def flush(self) -> None:
        if self._dropped:
            sql = """
                SELECT custom_key, project_id FROM declarations
                WHERE custom_key = ? AND project_id = ? AND trigger_id = ?
            """
            wanted = [(key, self._project_id, number) for key, number in self._dropped]
            self._db.delete("declarations", "custom_key, project_id", self._db.each(sql, wanted))
        if self._replaced:
            gone = [(key, self._project_id) for key, row in self._replaced.items() if row is None]
            self._db.delete("declarations", "custom_key, project_id", gone)
            rows = [row for row in self._replaced.values() if row is not None]
            columns = "scope, trigger_id, scheduled_at, definition"
            self._db.upsert("declarations", "custom_key, project_id", columns, rows)
        self.forget()
