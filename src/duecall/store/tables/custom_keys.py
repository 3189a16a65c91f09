"""Finds the triggers that last had a key, whether or not they have finished."""

from collections.abc import Sequence
from typing import Literal, get_args

from duecall.domain.job import FINISHED, UNFINISHED
from duecall.shapes.triggers import GeneratorStatus
from duecall.store.drivers.base import Database

_STATUSES = {"jobs": (*UNFINISHED, *FINISHED), "generators": get_args(GeneratorStatus)}


def newest_ids(
    db: Database, project_id: int, table: Literal["jobs", "generators"], keys: Sequence[str]
) -> list[int]:
    """Returns each key's newest row of each status, since the index is ordered by status first."""
    sql = f"""
        SELECT id + 0 FROM {table} WHERE custom_key = ? AND project_id = ? AND status = ?
        ORDER BY id + 0 DESC LIMIT 1
    """
    wanted = [(key, project_id, status) for key in keys for status in _STATUSES[table]]
    return [number for (number,) in db.each(sql, wanted)]
