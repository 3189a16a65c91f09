"""Retention, in batches small enough not to make a job late."""

from collections.abc import Callable
from functools import partial

from duecall.domain.ids import first_id_at
from duecall.domain.units import DAY_MS
from duecall.store.commands import Prune
from duecall.store.ledger import Ledger
from duecall.store.ops import remove
from duecall.store.ops.trim import trim
from duecall.store.tables import finished_jobs, history, tallies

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
            partial(ledger.first_replies.delete_oldest, now, most),
            rows("gates", "name", "oldest IS NULL AND keep_until <= ?", now),
            rows("sweeps", "id", "due_at IS NULL AND id < ?", first_id_at(cutoff)),
            rows("recent_cancels", "name", "cancelled_at <= ?", min(cutoff, dead_cutoff)),
            partial(history.delete_old, ledger.db, ledger.project.id, first_id_at(cutoff), most),
            partial(_fold_tallies, ledger, tallies.OUTCOME),
            partial(_fold_tallies, ledger, tallies.LATENESS),
        )
        _drop_tallies(ledger)
    trimmed = trim(ledger)
    ledger.db.release_space()
    return trimmed or max(counts) >= most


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
    """Deletes finished jobs with all that belongs to them, and returns how many."""
    jobs = finished_jobs.oldest(ledger.db, ledger.project.id, most, cutoff, dead_cutoff)
    return remove.delete_with_callbacks(ledger, jobs)


def _fold_tallies(ledger: Ledger, kind: str) -> int:
    """Adds old tallies to bucket 0, so that totals never go down. Returns 0, as none remain."""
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
