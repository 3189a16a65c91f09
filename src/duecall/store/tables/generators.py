"""The rows of generators."""

from collections.abc import Iterable
from operator import attrgetter

from duecall.domain.generator import Generator
from duecall.domain.job import Job
from duecall.domain.trigger import pack_trigger
from duecall.domain.unreadable import read_trigger
from duecall.store.drivers.base import Database, Row, names
from duecall.store.tables import generator_tags
from duecall.store.tables.identity_map import IdentityMap

_KEY = "id, project_id"
_STATE = "status, finished_at, pending_id, last_at, taken_out, planned"
_WHOLE = f"created_at, custom_key, definition, body, {_STATE}"
_state = attrgetter(*names(_STATE))


def fetch(db: Database, project_id: int, ids: list[int], bodies: bool = True) -> list[Generator]:
    """Returns the generators with those ids, in no order."""
    sql = f"""
        SELECT id, custom_key, definition, {"body" if bodies else "NULL"}, created_at, {_STATE}
        FROM generators WHERE id IN ? AND project_id = ?
    """
    return [
        Generator(number, read_trigger(definition, custom_key), *other_fields)
        for number, custom_key, definition, *other_fields in db.rows(sql, ids, project_id)
    ]


def stalled_ids(db: Database, project_id: int, after_id: int, limit: int) -> list[int]:
    """Returns the next ids of active generators that have no pending instance, in order."""
    sql = """
        SELECT id + 0 FROM generators
        WHERE project_id = ? AND pending_id IS NULL AND finished_at IS NULL AND id + 0 > ?
        ORDER BY id + 0 LIMIT ?
    """
    return [number for (number,) in db.rows(sql, project_id, after_id, limit)]


class Generators(IdentityMap[Generator]):
    def load_for(self, jobs: Iterable[Job]) -> None:
        self.load(job.generator_id for job in jobs if job.generator_id)

    def _fetch(self, ids: list[int]) -> list[Generator]:
        return fetch(self._db, self._project_id, ids)

    def _unfinished_ids(self, keys: list[str]) -> list[int]:
        sql = "SELECT id FROM generators WHERE custom_key = ? AND project_id = ? AND status = ?"
        wanted = [(key, self._project_id, "active") for key in keys]
        return [number for (number,) in self._db.each(sql, wanted)]

    def flush(self) -> None:
        if self._known:
            redefined, advanced = [], []
            for stored, generator in self._changed():
                if generator.trigger != stored.trigger:
                    redefined.append(self._whole(generator))
                else:
                    advanced.append((generator.id, self._project_id, *_state(generator)))
            self._db.insert("generators", f"{_KEY}, {_WHOLE}", [self._whole(g) for g in self._new])
            self._db.update("generators", _KEY, _WHOLE, redefined)
            self._db.update("generators", _KEY, _STATE, advanced)
            generator_tags.follow(self._db, self._project_id, self._new, self._changed())
        self.forget()

    def _whole(self, generator: Generator) -> Row:
        trigger = generator.trigger
        return (
            generator.id,
            self._project_id,
            generator.created_at,
            trigger.custom_key,
            pack_trigger(trigger),
            generator.body,
            *_state(generator),
        )
