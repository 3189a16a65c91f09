"""Retention, in batches small enough not to make a job late."""

from collections import Counter

from duecall.domain.ids import first_id_at
from duecall.domain.job import FINISHED
from duecall.domain.units import DAY_MS
from duecall.store.commands import Prune
from duecall.store.ledger import Ledger
from duecall.store.tables import executions, jobs, tallies

_BATCH = 200
_STATS_KEPT_MS = 8 * DAY_MS


def prune(ledger: Ledger, _: Prune) -> bool:
    ledger.flush()
    now = ledger.now
    cutoff = now - round(ledger.settings.keep_days * DAY_MS)
    counts = [
        _jobs(ledger, cutoff, now - round(ledger.settings.keep_dead_days * DAY_MS)),
        _rows(ledger, "generators", "id", "finished_at <= ?", cutoff),
        _rows(ledger, "first_replies", "key", "expires_at <= ?", now),
        _rows(ledger, "gates", "name", "oldest IS NULL AND keep_until <= ?", now),
        _rows(ledger, "sweeps", "id", "due_at IS NULL AND id < ?", first_id_at(cutoff)),
    ]
    ledger.db.release_space()
    more = max(counts) >= _BATCH
    if not more:
        _tallies(ledger)
    return more


def _rows(ledger: Ledger, table: str, key: str, condition: str, bound: int) -> int:
    sql = f"SELECT {key}, project_id FROM {table} WHERE project_id = ? AND {condition} LIMIT ?"
    rows = ledger.db.rows(sql, ledger.project.id, bound, _BATCH)
    ledger.db.delete(table, f"{key}, project_id", rows)
    return len(rows)


def _jobs(ledger: Ledger, cutoff: int, dead_cutoff: int) -> int:
    db, project_id = ledger.db, ledger.project.id
    sql = """
        SELECT id FROM jobs WHERE project_id = ? AND status = ? AND finished_at <= ?
        ORDER BY finished_at LIMIT ?
    """
    wanted = [(project_id, s, dead_cutoff if s == "dead" else cutoff, _BATCH) for s in FINISHED]
    ids = [number for (number,) in db.each(sql, wanted)][:_BATCH]
    if not ids:
        return 0
    old = jobs.fetch(db, project_id, ids)
    tags = {job.id: job.trigger.tags for job in old}
    sql = f"DELETE FROM executions WHERE {executions.OF_JOBS} RETURNING id, job_id"
    owners = {"execution_tags": db.rows(sql, ids, project_id), "job_tags": [(n, n) for n in ids]}
    for table, pairs in owners.items():
        rows = [(project_id, tag, number) for number, job_id in pairs for tag in tags[job_id]]
        db.delete(table, "project_id, tag, id", rows)
    db.rows("DELETE FROM jobs WHERE id IN ? AND project_id = ?", ids, project_id)
    gone = Counter(job.status for job in old)
    ledger.tallies.add(tallies.STATUS, 0, [(status, -count) for status, count in gone.items()])
    return len(ids)


def _tallies(ledger: Ledger) -> None:
    """Old outcomes and lateness fold into bucket 0, so that their totals never go down."""
    db, project_id, cutoff = ledger.db, ledger.project.id, ledger.now - _STATS_KEPT_MS
    sql = """
        DELETE FROM tallies WHERE project_id = ? AND kind = ? AND bucket > 0 AND bucket < ?
        RETURNING name, count
    """
    for kind in (tallies.OUTCOME, tallies.LATENESS):
        ledger.tallies.add(kind, 0, db.rows(sql, project_id, kind, cutoff))
    db.rows(sql, project_id, tallies.FAILING, cutoff)
    sql = "DELETE FROM tallies WHERE project_id = ? AND kind = ? AND count = 0"
    db.rows(sql, project_id, tallies.DUE)
