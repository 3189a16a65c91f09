"""The rows that say what each scope of `/declare` last asked for.

An erased declaration keeps only its time, under digests of its key and its scope. So a list that
still has the item does not make it fire again.
"""

from collections.abc import Mapping
from hashlib import blake2b

from msgspec import Struct
from msgspec.structs import replace

from duecall.domain.trigger import Draft, Trigger, pack_trigger
from duecall.domain.unreadable import read_trigger
from duecall.store.drivers.base import Database, Row

_VALUES = "scope, trigger_id, scheduled_at, definition"
_WALKED_AT_ONCE = 500


class Declaration(Struct, gc=False):
    """What a key was last declared as, and the trigger that came of it."""

    trigger_id: int
    scheduled_at: int
    trigger: Trigger


class Declarations:
    """A project's declarations. `flush` writes what was put and dropped."""

    def __init__(self, db: Database, project_id: int) -> None:
        self._db, self._project_id = db, project_id
        self.forget()

    def forget(self) -> None:
        self._dropped: list[tuple[str, int]] = []
        self._replaced: dict[str, Row | None] = {}
        """The new row under each key, or None if that has been dropped again."""
        self._put_as: dict[str, int] = {}

    def of_scope(self, scope: str, listed: Mapping[str, Draft] = {}) -> dict[str, Declaration]:
        """Returns a scope's declarations by key. An erased one is filled in from `listed`."""
        sql = """
            SELECT custom_key, trigger_id, scheduled_at, definition FROM declarations
            WHERE scope IN ? AND project_id = ?
        """
        found = _by_key(self._db.rows(sql, [scope, _erased(scope)], self._project_id))
        for key in listed.keys() - found.keys() if found else ():
            if blank := found.pop(_erased(key), None):
                blank.trigger = _with_time(listed[key].trigger, of=blank.trigger)
                found[key] = blank
        return found

    def walk(self, prefix: str, after: str | None) -> tuple[dict[str, Declaration], str | None]:
        """Returns the next declarations whose keys start with `prefix`, and the place after them.

        It reads a bounded number of rows, so it may return none and still not be at the end.
        """
        sql = f"""
            SELECT custom_key, project_id FROM declarations
            WHERE (custom_key, project_id) > (?, ?) AND custom_key < ?
            ORDER BY custom_key, project_id LIMIT {_WALKED_AT_ONCE}
        """
        owner, _, last = (after or f"-1 {prefix}").partition(" ")
        rows = self._db.rows(sql, last, int(owner), prefix + "\U0010ffff")
        sql = """
            SELECT custom_key, trigger_id, scheduled_at, definition FROM declarations
            WHERE custom_key IN ? AND project_id = ?
        """
        keys = [key for key, project_id in rows if project_id == self._project_id]
        found = _by_key(self._db.rows(sql, keys, self._project_id)) if keys else {}
        if len(rows) < _WALKED_AT_ONCE:
            return found, None
        last, owner = rows[-1]
        return found, f"{owner} {last}"

    def erase_of(self, triggers: list[tuple[str, int]]) -> None:
        """Blanks at once the declaration of each key, if it was declared as that trigger."""
        sql = """
            SELECT custom_key, scope, trigger_id, scheduled_at, definition FROM declarations
            WHERE custom_key = ? AND project_id = ? AND trigger_id = ?
        """
        project_id, gone, blanks = self._project_id, [], []
        wanted = [(key, project_id, number) for key, number in triggers]
        for key, scope, number, at, packed in self._db.each(sql, wanted):
            blank = pack_trigger(_with_time(Trigger("", "", "", (), ""), read_trigger(packed, key)))
            gone.append((key, project_id))
            blanks.append((_erased(key), project_id, _erased(scope), number, at, blank))
        self._db.delete("declarations", "custom_key, project_id", gone)
        self._db.upsert("declarations", "custom_key, project_id", _VALUES, blanks)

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
            self._db.upsert("declarations", "custom_key, project_id", _VALUES, rows)
        self.forget()


def _by_key(rows: list[Row]) -> dict[str, Declaration]:
    return {key: Declaration(n, at, read_trigger(packed, key)) for key, n, at, packed in rows}


def _erased(name: str) -> str:
    """Returns what stands for a key or a scope in an erased declaration."""
    return f"#erased:{blake2b(name.encode(), digest_size=16).hexdigest()}"


def _with_time(trigger: Trigger, of: Trigger) -> Trigger:
    """Returns the trigger with the time of another, as that was written."""
    return replace(trigger, when=of.when, timezone=of.timezone, recurring=of.recurring)
