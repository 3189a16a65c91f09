"""Instants, stopwatches and percentiles."""

import math
import time
from datetime import UTC, datetime, timedelta

DAY_MS = 86_400_000


def now_ms():
    return time.time_ns() // 1_000_000


def moment(ms):
    return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=ms)


def written(ms):
    return moment(ms).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def sleep_until(ms):
    time.sleep(max(0, ms / 1000 - time.time()))


def seconds_for(call, *arguments, **options):
    started = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - started


def percentile(values, percent):
    """By nearest rank, so it is always a value that was seen."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def spread(ms):
    marks = {"p50_ms": 50, "p99_ms": 99, "max_ms": 100}
    return {name: percentile(ms, percent) for name, percent in marks.items() if ms}
