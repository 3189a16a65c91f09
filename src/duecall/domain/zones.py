"""Time zones by name, and what their wall clocks show.

A wall time is a naive `datetime`. The rules come from the `tzdata` package and never from the
host, so that all nodes agree on when 09:00 is.
"""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

from duecall.errors import BadRequest, shown

_NAMES = {name.lower(): name for name in (files("tzdata") / "zones").read_text("ascii").split()}
_CITIES = {key.rpartition("/")[2]: name for key, name in _NAMES.items()}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_WALL_EPOCH = _EPOCH.replace(tzinfo=None)
_MILLISECOND = timedelta(milliseconds=1)


def find_zone(name: str) -> ZoneInfo:
    """The IANA zone of that name, in any case. Its `key` is the proper spelling."""
    key = name.strip().lower()
    if key not in _NAMES:
        raise BadRequest(
            f"{shown(name)} is not a known time zone{_suggestion(key)}; "
            "use an IANA name, such as Europe/Paris or UTC"
        )
    return _load(_NAMES[key])


@cache
def _load(name: str) -> ZoneInfo:
    with (files("tzdata") / "zoneinfo" / name).open("rb") as file:
        return ZoneInfo.from_file(file, key=name)


def _suggestion(key: str) -> str:
    # The nearest name to UTC+2 would mislead: Etc/GMT+2 is two hours behind.
    if len(key) > 64 or any(map(str.isdigit, key)):
        return ""
    city = key.rpartition("/")[2].replace(" ", "_")
    nearest = get_close_matches(city, _CITIES, n=1, cutoff=0.8)
    return f" (did you mean {_CITIES[nearest[0]]}?)" if nearest else ""


def wall_at(ms: int, zone: tzinfo) -> datetime:
    """What the zone's clocks show at an instant. Overflows outside the years 1 to 9999."""
    return (_EPOCH + _MILLISECOND * ms).astimezone(zone).replace(tzinfo=None, fold=0)


def instant_at(wall: datetime, offset: timedelta) -> int:
    """When a clock that is `offset` ahead of UTC shows `wall`."""
    return (wall - _WALL_EPOCH - offset) // _MILLISECOND


def readings(wall: datetime, zone: tzinfo) -> tuple[int, int]:
    """When the zone's clocks show `wall`: by the offset before a clock change, and after it.

    The two are equal on an ordinary day. They are the first and the second pass of a repeated
    time, and they are in the wrong order for a time that the clocks skip.
    """
    before, after = zone.utcoffset(wall), zone.utcoffset(wall.replace(fold=1))
    assert before is not None and after is not None
    return instant_at(wall, before), instant_at(wall, after)


def change_between(one: int, other: int, zone: tzinfo) -> int:
    """The instant of the clock change between the two `readings` of a whole second."""
    seconds = range(min(one, other), max(one, other) + 1, 1000)

    def offset(ms: int) -> timedelta | None:
        return (_EPOCH + _MILLISECOND * ms).astimezone(zone).utcoffset()

    old = offset(seconds[0])
    return seconds[bisect_left(seconds, True, key=lambda ms: offset(ms) != old)]
