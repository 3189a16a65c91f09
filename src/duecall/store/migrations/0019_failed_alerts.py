"""Turns the alerts that became dead letters into expired jobs, so that no replay posts them."""

from duecall.store.drivers.base import Database

_DEAD_ALERTS = """
    SELECT j.id FROM job_tags g JOIN jobs j ON j.id = g.id AND j.project_id = g.project_id
    WHERE g.project_id = ? AND g.tag = '#alert' AND j.status = 'dead'
"""
_EXPIRE_JOBS = "UPDATE jobs SET status = 'expired' WHERE id IN ? AND project_id = ?"
_EXPIRE_EXECUTIONS = """
    UPDATE executions SET job_status = 'expired', dead_at = NULL
    WHERE job_id IN ? AND project_id + 0 = ?
"""
_ADD = """
    ON CONFLICT (project_id, kind, bucket, name)
    DO UPDATE SET count = tallies.count + excluded.count
"""


def upgrade(db: Database) -> None:
    for (project_id,) in db.rows("SELECT id FROM projects"):
        if ids := [number for (number,) in db.rows(_DEAD_ALERTS, project_id)]:
            db.rows(_EXPIRE_JOBS, ids, project_id)
            db.rows(_EXPIRE_EXECUTIONS, ids, project_id)
            changes = {"dead": -len(ids), "expired": len(ids)}
            rows = [(project_id, "status", 0, name, count) for name, count in changes.items()]
            db.insert("tallies", "project_id, kind, bucket, name, count", rows, _ADD)
