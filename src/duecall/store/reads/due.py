"""Counts the coming occurrences of rules that have no job yet, for `/stats`."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from cronsim.cronsim import Field

from duecall.domain.cron import Cron
from duecall.domain.generator import Generator
from duecall.domain.interval import IntervalRule
from duecall.domain.rule import Rule
from duecall.domain.units import HOUR_MS, MINUTE_MS
from duecall.errors import BadRequest
from duecall.store.ledger import Ledger
from duecall.store.tables import generators

MOST_RULES = 2000


@dataclass(frozen=True)
class Occurrences:
    by_hour: Counter[int]
    partial: bool
    """Whether the project has more rules than were counted."""


@dataclass(frozen=True)
class _Timetable:
    """When a rule fires: at each of `seconds` in each of `minutes`.

    The two are kept apart so that a rule for every second takes 1,440 steps a day, not 86,400.
    """

    minutes: list[int]
    seconds: list[int]

    def count_before(self, at: int) -> int:
        whole = bisect_left(self.minutes, at - at % MINUTE_MS)
        in_a_minute = whole < len(self.minutes) and self.minutes[whole] < at
        begun = bisect_left(self.seconds, at % MINUTE_MS / 1000) if in_a_minute else 0
        return whole * len(self.seconds) + begun


def later_occurrences(ledger: Ledger, hours: range) -> Occurrences:
    """Counts, for each of `hours`, the occurrences that follow each generator's pending job."""
    sql = """
        SELECT g.id, (SELECT j.scheduled_at FROM jobs j
                      WHERE j.id = g.pending_id AND j.project_id = g.project_id)
        FROM generators g WHERE g.project_id = ? AND g.status = ? LIMIT ?
    """
    rows = ledger.db.rows(sql, ledger.project.id, "active", MOST_RULES + 1)
    pending_at = {number: at for number, at in rows[:MOST_RULES] if at and at < hours.stop}
    by_hour: Counter[int] = Counter()
    for generator in generators.fetch(ledger.db, ledger.project.id, list(pending_at), False):
        with suppress(BadRequest):  # A rule that can no longer be read does not fire.
            _count(generator, max(pending_at[generator.id], ledger.now) + 1, hours, by_hour)
    return Occurrences(by_hour, partial=len(rows) > MOST_RULES)


def _count(generator: Generator, since: int, hours: range, by_hour: Counter[int]) -> None:
    """Adds the generator's occurrences from `since` until it ends to `by_hour`."""
    rule = generator.rule
    since = max(since, rule.start or since)
    until = min(generator.trigger.expires_at or hours.stop, hours.stop)
    counts = Counter(_per_hour(rule, hours, since, until))
    for occurrence in generator.occurrences_taken_out():
        at = occurrence.instant(rule)
        if since <= at < until and rule.next_after(at - 1) == at:
            counts[at - at % HOUR_MS] -= 1
    # The pending instance takes one of the runs that are left.
    left = counts.total() if generator.runs_left is None else generator.runs_left - 1
    for hour, count in counts.items():
        by_hour[hour] += (taken := min(count, left))
        left -= taken


@lru_cache(maxsize=MOST_RULES)
def _per_hour(rule: Rule, hours: range, since: int, until: int) -> dict[int, int]:
    """Returns the number of occurrences from `since` to `until` in each hour that has some."""
    if (first := rule.next_after(since - 1)) is None or first >= until:
        return {}
    before = _counter(rule, hours)
    counts = {at: before(min(at + HOUR_MS, until)) - before(max(at, since)) for at in hours}
    return {at: count for at, count in counts.items() if count > 0}


def _counter(rule: Rule, hours: range) -> Callable[[int], int]:
    """Returns a function that counts a rule's occurrences before an instant within `hours`."""
    if isinstance(rule, IntervalRule):
        return lambda at: rule.number_after(at - 1)
    return _timetable(Cron(rule.expression, rule.timezone), hours).count_before


def _timetable(rule: Cron, hours: range) -> _Timetable:
    """Returns the timetable of a cron rule within `hours`."""
    fields = rule.expression.split()
    seconds = Field.SECOND.parse(fields.pop(0)) if len(fields) == 6 else {0}
    return _Timetable(
        minutes=_occurrences(Cron(" ".join(fields), rule.timezone), hours),
        seconds=sorted(second for second in seconds if isinstance(second, int)),
    )


@lru_cache(maxsize=MOST_RULES)
def _occurrences(rule: Cron, hours: range) -> list[int]:
    found, at = [], rule.next_after(hours.start - 1)
    while at is not None and at < hours.stop:
        found.append(at)
        at = rule.next_after(at)
    return found
