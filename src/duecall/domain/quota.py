"""The monthly allowance of `/schedule` calls."""

from datetime import UTC, datetime
from functools import lru_cache

from duecall.domain.units import DAY_MS
from duecall.shapes.projects import Plan

_PLAN_LIMITS: dict[Plan, int | None] = {"free": 500, "flex": None}


def monthly_limit(plan: Plan, custom_limit: int | None) -> int | None:
    return _PLAN_LIMITS[plan] if custom_limit is None else custom_limit


def month_end(now: int) -> int:
    """00:00 UTC on the next 1st."""
    return _month_end(now // DAY_MS)


@lru_cache(maxsize=4)
def _month_end(day: int) -> int:
    date = datetime.fromtimestamp(day * 86_400, UTC)
    years, month = divmod(date.month, 12)
    return int(datetime(date.year + years, month + 1, 1, tzinfo=UTC).timestamp()) * 1000


def share_reached(used: int, limit: int) -> int | None:
    """The percentage worth an alert, if this very call is the one that reached it."""
    if used == limit:
        return 100
    return 80 if (used - 1) * 5 < limit * 4 <= used * 5 else None
