"""Sets a project's limits, and bounds the rows that its stored bytes do not count."""

from typing import Literal

from msgspec.structs import astuple

from duecall.domain.limits import MOST_OF_A_KIND, Limits
from duecall.errors import Conflict
from duecall.store.drivers.base import Database, names
from duecall.store.tables import holdings, projects

_WORDS = {"api_keys": "keys", "memberships": "members", "tag_policies": "tag policies"}


def check_room(
    db: Database,
    project_id: int,
    table: Literal["api_keys", "memberships", "tag_policies"],
    added: int = 1,
) -> None:
    """Refuses more rows to a project whose bytes are limited, if it has many of that kind."""
    sql = f"""
        SELECT (SELECT count(*) FROM {table} WHERE project_id = projects.id)
        FROM projects WHERE id = ? AND most_bytes IS NOT NULL
    """
    if (db.value(sql, project_id) or 0) + added > MOST_OF_A_KIND:
        raise Conflict(f"This project has at most {MOST_OF_A_KIND:,} {_WORDS[table]}; remove one")


def set_limits(db: Database, project_id: int, limits: Limits) -> None:
    """Replaces a project's limits. Unless the project is new, the caller holds its lock."""
    if projects.load(db, project_id).limits is None and limits.or_none():
        holdings.recount(db, project_id)
    columns = ", ".join(f"{name} = ?" for name in names(projects.LIMITS))
    sql = f"UPDATE projects SET {columns}, operator_changes = operator_changes + 1 WHERE id = ?"
    db.rows(sql, *astuple(limits), project_id)
