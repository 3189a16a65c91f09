"""Retention, in batches small enough not to make a job late."""

from collections.abc import Callable
from functools import partial

from duecall.domain.ids import first_id_at
from duecall.domain.job import FINISHED
from duecall.domain.units import DAY_MS
from duecall.store.commands import Prune
from duecall.store.drivers.base import Row
from duecall.store.ledger import Ledger
from duecall.store.ops import remove
from duecall.store.tables import history, jobs, tallies
from duecall.store.tables.executions import BY_STATUS

_STATS_KEPT_MS = 8 * DAY_MS
_OLD_TALLIES = "project_id = ? AND kind = ? AND bucket > 0 AND bucket < ?"


def prune(ledger: Ledger, command: Prune) -> bool:
    """Deletes a few of each kind of row that is past its time. Returns whether there are more."""
    now, most = ledger.now, command.most
    cutoff = now - round(ledger.settings.keep_days * DAY_MS)
    dead_cutoff = now - round(ledger.settings.keep_dead_days * DAY_MS)

    def rows(table: str, key: str, condition: str, bound: int) -> Callable[[], int]:
        return partial(_rows, ledger, most, table, key, condition, bound)

    with ledger.deleting_rows():
        counts = ledger.together(
            partial(_jobs, ledger, most, cutoff, dead_cutoff),
            partial(_generators, ledger, most, cutoff),
            rows("first_replies", "key", "expires_at <= ?", now),
            rows("gates", "name", "oldest IS NULL AND keep_until <= ?", now),
            rows("sweeps", "id", "due_at IS NULL AND id < ?", first_id_at(cutoff)),
            rows("recent_cancels", "name", "cancelled_at <= ?", min(cutoff, dead_cutoff)),
            partial(history.delete_old, ledger.db, ledger.project.id, first_id_at(cutoff), most),
            partial(_fold_tallies, ledger, tallies.OUTCOME),
            partial(_fold_tallies, ledger, tallies.LATENESS),
        )
        _drop_tallies(ledger)
    ledger.db.release_space()
    return max(counts) >= most


def _rows(ledger: Ledger, most: int, table: str, key: str, condition: str, bound: int) -> int:
    """Deletes rows that meet a condition with one parameter, and returns how many."""
    sql = f"SELECT {key}, project_id FROM {table} WHERE project_id = ? AND {condition} LIMIT ?"
    rows = ledger.db.rows(sql, ledger.project.id, bound, most)
    ledger.db.delete(table, f"{key}, project_id", rows)
    return len(rows)


def _generators(ledger: Ledger, most: int, cutoff: int) -> int:
    """Deletes finished generators, and returns how many."""
    sql = "SELECT id FROM generators WHERE project_id = ? AND finished_at <= ? LIMIT ?"
    ids = [number for (number,) in ledger.db.rows(sql, ledger.project.id, cutoff, most)]
    remove.delete_generators(ledger, ids)
    return len(ids)


def _jobs(ledger: Ledger, most: int, cutoff: int, dead_cutoff: int) -> int:
    """Deletes finished jobs with their executions and tags, and returns how many."""
    db, project_id = ledger.db, ledger.project.id
    sql = """
        SELECT id FROM jobs
        WHERE project_id = ? AND status = ? AND status <> 'completed' AND finished_at <= ?
        ORDER BY finished_at LIMIT ?
    """
    cutoffs = {status: dead_cutoff if status == "dead" else cutoff for status in FINISHED}
    wanted = [(project_id, s, at, most) for s, at in cutoffs.items() if s != "completed"]
    found = db.together(
        partial(db.each, sql, wanted), partial(_completed_jobs, ledger, most, cutoff)
    )
    ids = list({number: None for rows in found for (number,) in rows})[:most]
    if not ids:
        return 0
    remove.delete_jobs(ledger, jobs.fetch(db, project_id, ids))
    return len(ids)


def _completed_jobs(ledger: Ledger, most: int, cutoff: int) -> list[Row]:
    """Returns the ids of jobs that completed by `cutoff`. Each has a success that began by then."""
    finished_at = (
        "SELECT finished_at FROM jobs j WHERE j.id = d.job_id AND j.project_id = d.project_id"
    )
    sql = f"""
        SELECT d.job_id FROM executions d
        WHERE d.project_id = ? AND {BY_STATUS} AND d.id + 0 < ? AND ({finished_at}) <= ?
        ORDER BY d.id + 0 LIMIT ?
    """
    end, successes = first_id_at(cutoff + 1), [("succeeded", 1), ("succeeded", 0)]
    wanted = [(ledger.project.id, "completed", *ending, end, cutoff, most) for ending in successes]
    return ledger.db.each(sql, wanted)


def _fold_tallies(ledger: Ledger, kind: str) -> int:
    """Adds old tallies to bucket 0, so that their totals never go down. None are left over."""
    sql = f"DELETE FROM tallies WHERE {_OLD_TALLIES} RETURNING name, count"
    old = ledger.db.rows(sql, ledger.project.id, kind, ledger.now - _STATS_KEPT_MS)
    ledger.tallies.add(kind, 0, old)
    return 0


def _drop_tallies(ledger: Ledger) -> None:
    """Deletes old counts of failing origins, and the hours in which no job is due any more."""
    db, project_id, cutoff = ledger.db, ledger.project.id, ledger.now - _STATS_KEPT_MS
    db.rows(f"DELETE FROM tallies WHERE {_OLD_TALLIES}", project_id, tallies.FAILING, cutoff)
    sql = "DELETE FROM tallies WHERE project_id = ? AND kind = ? AND count = 0"
    db.rows(sql, project_id, tallies.DUE)
