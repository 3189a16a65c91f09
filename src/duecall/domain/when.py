"""Reads an instant: ISO 8601 or `now`, followed by any number of `| add N unit`."""

import re
from calendar import monthrange
from datetime import MAXYEAR, MINYEAR, UTC, datetime, timedelta, tzinfo
from datetime import timezone as fixed_zone
from functools import cache

from duecall.domain.cron_syntax import is_bare_cron, is_cron
from duecall.domain.units import HOUR_MS, MINUTE_MS
from duecall.domain.zones import find_zone, instant_at, readings, wall_at
from duecall.errors import BadRequest, shown

FIRST_INSTANT = -62_135_596_800_000  # 0001-01-01T00:00:00.000Z
LAST_INSTANT = 253_402_300_799_999  # 9999-12-31T23:59:59.999Z
MAX_LENGTH = 256

# `fromisoformat` alone is too willing: it reads 1940101012345 as a day in 1940.
_ISO = re.compile(
    r"""
    (?P<date> [0-9]{4}-[0-9]{2}-[0-9]{2} | [0-9]{8}(?=[Tt]) )
    (?:
        (?: [Tt] | \s+ )
        (?P<time>
            (?:[01][0-9]|2[0-3])
            (?: (?: :[0-9]{2}:[0-9]{2} | [0-9]{4} ) (?:[.,][0-9]+)? | :?[0-9]{2} )?
        )
        (?:
            \s* (?P<utc> [Zz] | UTC | GMT | utc | gmt )
          | \s* (?: UTC | GMT )? (?P<offset> [+-] (?:[01][0-9]|2[0-3]) (?: :?[0-5][0-9] )? )
            (?: [ ] (?![AP]M) [A-Z]{2,5} )?  # Go adds the zone's abbreviation
        )?
    )?
    (?: \s* \[ (?P<zone> [^]]+ ) \] )?
    """,
    re.VERBOSE,
)
_STEP = re.compile(r"\s*(?ai:add)\s*+([+-]?)\s*+([0-9]++)(?:\.([0-9]++))?\s*+([A-Za-z]*+)\s*")


def _spellings(**sizes: int) -> dict[str, int]:
    return {
        spelling: size
        for word, size in sizes.items()
        for spelling in (word, f"{word}s", *(() if word in ("month", "year") else word[0]))
    }


_MILLISECONDS = _spellings(second=1000, minute=MINUTE_MS, hour=HOUR_MS)
_DAYS = _spellings(day=1, week=7)
_MONTHS = _spellings(month=1, year=12)
_UNITS = "s, m, h, d, w, or second, minute, hour, day, week, month, year"
_EXAMPLES = "write an ISO 8601 instant such as 2031-07-01T09:30:00Z, or now, or now | add 5m"
_PLAIN_UTC = re.compile(r"\d{4}-\d\d-\d\dT(?:[01]\d|2[0-3]):\d\d:\d\d(\.\d{3})?Z", re.ASCII)


def parse_instant(
    text: str, now: int, timezone: str | None = None, scheduled: int | None = None
) -> int:
    """The instant that `text` means.

    `timezone` is the zone of `now` and of a time without an offset. Given `scheduled`, that word
    may stand where `now` does.
    """
    if len(text) > MAX_LENGTH:
        raise BadRequest(f"{shown(text)} is too long; a time has at most {MAX_LENGTH} characters")
    zone: tzinfo | None = find_zone(timezone) if timezone else None
    if _PLAIN_UTC.fullmatch(text):  # Most times come like this, and need none of the rest.
        try:
            return round(datetime.fromisoformat(text).timestamp() * 1000)
        except ValueError:
            pass
    base, *steps = text.split("|")
    base = base.strip()
    word = base.lower()
    if word == "now":
        ms = now
    elif word == "scheduled" and scheduled is not None:
        ms = scheduled
    else:
        ms, zone = _read_iso(base, zone)
    try:
        for step in steps:
            ms = _add(ms, step, zone or UTC)
        if FIRST_INSTANT <= ms <= LAST_INSTANT:
            return ms
    except OverflowError:
        pass
    raise BadRequest(f"{shown(text)} is out of range; a time lies in the years 1 to 9999, in UTC")


def counts_from_scheduled(text: str) -> bool:
    return text.partition("|")[0].strip().lower() == "scheduled"


def _read_iso(text: str, default: tzinfo | None) -> tuple[int, tzinfo]:
    """The instant, and the zone whose calendar later steps follow."""
    match = _ISO.fullmatch(text)
    if not match:
        raise BadRequest(f"{shown(text)} {_why_unreadable(text)}")
    date, time, utc, offset, name = match.groups()
    try:
        wall = datetime.fromisoformat(f"{date}T{time}" if time else date)
    except ValueError as error:
        raise BadRequest(
            f"{shown(text)} is not a real date and time ({error}); {_EXAMPLES}"
        ) from None
    named = find_zone(name) if name else None

    if utc or offset:
        written = _offset_zone(offset or "Z")
        ms = instant_at(wall, written.utcoffset(None))
        # Z states the instant alone, and claims nothing about the local offset (RFC 9557).
        if named and offset:
            first, second = readings(wall, named)
            if first > second or ms not in (first, second):
                raise BadRequest(
                    f"{shown(text)} contradicts itself: {named} is not at {offset} then; "
                    "give the zone or the offset alone"
                )
        return ms, named or written

    if named and default and named is not default:
        raise BadRequest(
            f"{shown(text)} is in {named}, but the time zone given is {default}; give only one"
        )
    zone = named or default or UTC
    first, second = readings(wall, zone)
    if first != second:
        cause = "happens twice" if first < second else "does not exist"
        raise BadRequest(
            f"{shown(text)} {cause} in {zone}, because the clocks change then; "
            "choose another time, or write it with its offset from UTC"
        )
    return first, zone


@cache
def _offset_zone(offset: str) -> fixed_zone:
    return fixed_zone(
        datetime.fromisoformat(f"2000-01-01T00:00{offset}").utcoffset() or timedelta()
    )


def _why_unreadable(text: str) -> str:
    if is_cron(text):
        return f"is a recurring rule, and one instant is needed here; {_EXAMPLES}"
    if is_bare_cron(text):
        return "looks like a cron expression; wrap it in cron(...), as in cron(0 9 * * 1-5)"
    if re.fullmatch(r"[+-]?[0-9]+(\.[0-9]+)?", text):
        cause = "is a bare number, which could be seconds, milliseconds or a date"
    elif re.match(r"[0-9]{1,2}[/.-][0-9]{1,2}[/.-][0-9]{2}", text):
        cause = "could have the day or the month first"
    elif re.search(r":[0-9.,]+ [0-9]{2}(:?[0-9]{2})?$", text):
        cause = "has an offset without a sign (in a URL, a plus sign is written %2B)"
    else:
        cause = "is not a time"
    return f"{cause}; {_EXAMPLES}"


def _add(ms: int, step: str, zone: tzinfo) -> int:
    match = _STEP.fullmatch(step)
    if not match:
        raise BadRequest(
            f"{shown(step.strip())} is not a step; after each | write add N unit, "
            "such as add 5m or add -1 day"
        )
    sign, whole, fraction, unit = match.groups("")
    if unit == "M":
        raise BadRequest(f"{shown(step.strip())} could mean minutes or months; write m, or months")
    unit = unit.lower()
    amount = int(sign + whole + fraction)
    if unit in _MILLISECONDS:
        scale: int = 10 ** len(fraction)
        return ms + amount * _MILLISECONDS[unit] // scale
    if unit not in _DAYS and unit not in _MONTHS:
        cause = "an unknown unit" if unit else "no unit"
        raise BadRequest(f"{shown(step.strip())} has {cause}; the units are {_UNITS}")
    if fraction:
        raise BadRequest(
            f"{shown(step.strip())} has a fraction of a unit whose length varies; "
            "use a whole number, or hours"
        )
    if not amount:
        return ms  # By way of the wall clock, a repeated hour would fall back to its first pass.
    wall = wall_at(ms, zone)
    if unit in _DAYS:
        wall += timedelta(days=amount * _DAYS[unit])
    else:
        wall = _add_months(wall, amount * _MONTHS[unit])
    # The offset before a change gives a repeated time its first pass, and puts a skipped time
    # after the gap.
    return readings(wall, zone)[0]


def _add_months(wall: datetime, months: int) -> datetime:
    year, month = divmod(wall.year * 12 + wall.month - 1 + months, 12)
    if not MINYEAR <= year <= MAXYEAR:
        raise OverflowError
    return wall.replace(year, month + 1, min(wall.day, monthrange(year, month + 1)[1]))
