"""`GET /stats`, from the running totals."""

from collections import Counter, defaultdict
from itertools import accumulate
from typing import get_args

from duecall.domain.units import HOUR_MS, MINUTE_MS
from duecall.shapes.base import Instant
from duecall.shapes.projects import (
    DueHour,
    FailingTarget,
    Interval,
    Stats,
)
from duecall.shapes.triggers import JobStatus
from duecall.store.ledger import Ledger
from duecall.store.reads.backlog import backlog, outages
from duecall.store.tables import tallies
from duecall.store.tables.tallies import LATENESS_BOUNDS_MS

_LISTED = 20
_INTERVAL_MINUTES = (1, 5, 15, 60, 120)
_MOST_INTERVALS = 100


def stats(ledger: Ledger, hours: int) -> Stats:
    minutes = next(m for m in _INTERVAL_MINUTES if hours * 60 <= m * _MOST_INTERVALS)
    since = ledger.now - ledger.now % HOUR_MS - hours * HOUR_MS
    failing = totals(ledger, tallies.FAILING, since).most_common(_LISTED)
    return Stats(
        job_counts(ledger),
        minutes * 60,
        _intervals(ledger, hours * HOUR_MS, minutes * MINUTE_MS),
        _due(ledger),
        [FailingTarget(*pair) for pair in failing],
        backlog(ledger),
        outages(ledger),
    )


def totals(ledger: Ledger, kind: str, since: int = 0) -> Counter[str]:
    """The tallies of a kind, by name. From the beginning, they only ever grow."""
    sql = """
        SELECT name, CAST(sum(count) AS BIGINT) FROM tallies
        WHERE project_id = ? AND kind = ? AND bucket >= ? GROUP BY name
    """
    return Counter(dict(ledger.db.rows(sql, ledger.project.id, kind, since)))


def job_counts(ledger: Ledger) -> dict[JobStatus, int]:
    counts = totals(ledger, tallies.STATUS)
    sql = "SELECT attempt = 1, count(*) FROM running WHERE project_id = ? GROUP BY 1"
    for first, count in ledger.db.rows(sql, ledger.project.id):
        counts["registered" if first else "retrying"] -= count
        counts["running"] += count
    return {status: counts[status] for status in get_args(JobStatus)}


def _intervals(ledger: Ledger, span: int, step: int) -> list[Interval]:
    last = ledger.now - ledger.now % step
    starts = range(last - span + step, last + 1, step)
    outcomes = _series(ledger, tallies.OUTCOME, starts)
    lateness = _series(ledger, tallies.LATENESS, starts)
    return [
        Interval(
            Instant.at(at),
            outcomes[at]["succeeded"],
            outcomes[at].total() - outcomes[at]["succeeded"],
            _percentile(lateness[at], 0.5),
            _percentile(lateness[at], 0.99),
        )
        for at in starts
    ]


def _due(ledger: Ledger) -> list[DueHour]:
    """This hour and the next twenty-four."""
    hour = ledger.now - ledger.now % HOUR_MS
    starts = range(hour, hour + 25 * HOUR_MS, HOUR_MS)
    due = _series(ledger, tallies.DUE, starts)
    return [DueHour(Instant.at(at), due[at].total()) for at in starts]


def _series(ledger: Ledger, kind: str, starts: range) -> defaultdict[int, Counter[str]]:
    sql = """
        SELECT bucket - bucket % ?, name, CAST(sum(count) AS BIGINT) FROM tallies
        WHERE project_id = ? AND kind = ? AND bucket >= ? AND bucket < ? GROUP BY 1, 2
    """
    params = (starts.step, ledger.project.id, kind, starts.start, starts[-1] + starts.step)
    series: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for at, name, count in ledger.db.rows(sql, *params):
        series[at][name] = count
    return series


def _percentile(histogram: Counter[str], share: float) -> int | None:
    so_far = list(accumulate(histogram[str(bound)] for bound in LATENESS_BOUNDS_MS))
    pairs = zip(LATENESS_BOUNDS_MS, so_far, strict=True)
    return next((bound for bound, count in pairs if count and count >= so_far[-1] * share), None)
