"""The operator's change to a project's limits."""

from msgspec.structs import astuple

from duecall.domain.limits import Limits
from duecall.store.drivers.base import Database, names
from duecall.store.tables import holdings, projects


def set_limits(db: Database, project_id: int, limits: Limits) -> None:
    """Replaces a project's limits. Unless the project is new, the caller holds its lock."""
    if projects.load(db, project_id).limits is None and limits.or_none():
        holdings.recount(db, project_id)
    columns = ", ".join(f"{name} = ?" for name in names(projects.LIMITS))
    sql = f"UPDATE projects SET {columns}, operator_changes = operator_changes + 1 WHERE id = ?"
    db.rows(sql, *astuple(limits), project_id)
