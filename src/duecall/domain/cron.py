"""When a `cron(...)` rule fires.

cronsim finds the wall times that match, knowing nothing of zones. This module turns them into
instants by Debian cron's rules. A rule whose minute or hour starts with `*` follows the clock:
it fires in both passes of a repeated hour, and not for a skipped one. Any other rule names fixed
times, and each fires once: in the first pass, or right after the gap.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import islice

from cronsim import CronSim, CronSimError
from cronsim.explain import explain

from duecall.domain.cron_syntax import read_cron
from duecall.domain.units import DAY_MS
from duecall.domain.when import FIRST_INSTANT, LAST_INSTANT
from duecall.domain.zones import change_between, find_zone, readings, wall_at
from duecall.errors import BadRequest, shown

_SECOND = timedelta(seconds=1)
# The rarest day, February 29 on a given weekday, comes at least once in 40 years.
_HORIZON_MS = 50 * 365 * DAY_MS
# Whether a rule ever fires is judged from a fixed instant, so that the answer never changes.
_YEAR_2030 = 1_893_456_000_000


@dataclass(frozen=True, slots=True)
class Cron:
    """A rule, as `parse_cron` makes it."""

    expression: str
    timezone: str = "UTC"

    def next_after(self, ms: int) -> int | None:
        """The first occurrence strictly after `ms`, or None if the calendar ends first."""
        return _next_after(self, ms // 1000)

    def upcoming(self, after: int, count: int) -> list[int]:
        return list(islice(self._occurrences(after), count))

    def oldest_of_last(self, count: int, since: int, until: int) -> int:
        """Where to resume so that at most `count` occurrences from `since` to `until` fire."""
        shortest_gap = 1000 if self.expression.count(" ") == 5 else 60_000
        if until - since < count * shortest_gap:
            return since
        # Forward first: the claims that work off a backlog find these steps in the cache.
        one_too_many = next(islice(self._occurrences(since), count - 1, None), None)
        if one_too_many is None or one_too_many > until:
            return since
        return _count_back(self, count, until // 1000)

    def describe(self) -> str:
        """The rule in English, without its zone."""
        return explain(self.expression)

    def _occurrences(self, after: int) -> Iterator[int]:
        ms: int | None = after
        while ms is not None and (ms := self.next_after(ms)) is not None:
            yield ms


@lru_cache(maxsize=4096)
def parse_cron(text: str, timezone: str | None) -> Cron:
    """The rule that the whole text `cron(...)` means. `timezone` applies if it names no zone."""
    expression, named = read_cron(text)
    zone = find_zone(named if named is not None else timezone or "UTC")
    if timezone and (given := find_zone(timezone)) is not zone:
        raise BadRequest(
            f"{shown(text)} is in {zone}, but the time zone given is {given}; give only one"
        )
    cron = Cron(expression, zone.key)
    with suppress(CronSimError):  # Each field is valid, so it objects to a date like February 30.
        if cron.next_after(_YEAR_2030) is not None:
            return cron
    raise BadRequest(
        f"{shown(text)} never matches: no such date and time comes in {zone}; "
        "choose one that does (L is the last day of any month)"
    )


@lru_cache(maxsize=16_384)
def _next_after(cron: Cron, second: int) -> int | None:
    # A day's margin keeps the wall clock of every zone within the year 1.
    after = max(second * 1000, FIRST_INSTANT + DAY_MS)
    search = _next_by_the_clock if _follows_the_clock(cron) else _next_fixed_time
    try:
        ms = search(cron, after)
    except OverflowError:
        return None
    return ms if ms is not None and ms <= LAST_INSTANT else None


def _follows_the_clock(cron: Cron) -> bool:
    minute, hour = cron.expression.split()[-5:-3]
    return minute.startswith("*") or hour.startswith("*")


def _next_fixed_time(cron: Cron, after: int) -> int | None:
    zone = find_zone(cron.timezone)
    wall = next(CronSim(cron.expression, _latest_wall(cron, after)), None)
    if wall is None:
        return None
    first, second = readings(wall, zone)
    return change_between(first, second, zone) if first > second else first


def _next_by_the_clock(cron: Cron, after: int) -> int | None:
    zone = find_zone(cron.timezone)
    start = after + 1000
    while start < after + _HORIZON_MS:
        shown_at_start = wall_at(start, zone)
        wall = next(CronSim(cron.expression, shown_at_start - _SECOND), None)
        if wall is None:
            return None
        first, second = readings(wall, zone)
        _, again = readings(shown_at_start, zone)
        if again > start and first >= (change := change_between(start, again, zone)):
            start = change  # The clocks go back before that match, and may show an earlier one.
        elif first > second:
            start = change_between(first, second, zone)
        else:
            return first if first >= start else second
    return None


def _latest_wall(cron: Cron, ms: int) -> datetime:
    """The latest time that the clocks have shown by `ms`, even if they have since gone back."""
    zone = find_zone(cron.timezone)
    wall = wall_at(ms, zone)
    first, _ = readings(wall, zone)
    return wall_at(change_between(first, ms, zone) - 1000, zone) if first < ms else wall


@lru_cache(maxsize=256)
def _count_back(cron: Cron, count: int, second: int) -> int:
    """The oldest of the last `count` occurrences up to that second."""
    zone, until = find_zone(cron.timezone), second * 1000
    follows_the_clock = _follows_the_clock(cron)
    found: set[int] = set()
    for wall in CronSim(cron.expression, _latest_wall(cron, until) + _SECOND, reverse=True):
        first, again = readings(wall, zone)
        if first > again:
            instants = [] if follows_the_clock else [change_between(first, again, zone)]
        else:
            instants = [first, again] if follows_the_clock else [first]
        found.update(ms for ms in instants if ms <= until)
        # Within a repeated hour, an earlier wall time can still be a later instant.
        if len(found) >= count and first == again:
            break
    return sorted(found)[-count]
