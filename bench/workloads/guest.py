"""Bursts at a real application, whose capacity duecall has to find out."""

import time
from contextlib import contextmanager
from itertools import accumulate

import httpx

from bench import calls
from bench.application import application
from bench.timing import now_ms, seconds_for, sleep_until, written
from tests.harness import ok

_CEILING = 256


@contextmanager
def _burst(rig, durations_ms, **size):
    """Yields a server's API and an application, as jobs that take so long each fall due."""
    with rig.folder() as folder, application(folder, **size) as app, rig.node() as node:
        due = now_ms() + 1500
        items = (calls.item(f"{app.url}/job/{ms}", written(due)) for ms in durations_ms)
        calls.bulk(node.api, calls.bulk_bodies(items))
        sleep_until(due)
        yield node.api, app


def _jobs(api):
    return ok(api.get("/stats"))["jobs"]


def _wait_for_all(api, count):
    while (jobs := _jobs(api))["completed"] + jobs["dead"] < count:
        time.sleep(0.5)


def small_application(rig):
    """5,000 jobs at two workers, while a user keeps asking for a page.

    The slower handler is watched for longer, since no job can die until nginx has waited a minute.
    """
    for ms, watched in ((150, 30), (600, 90)):
        with _burst(rig, [ms] * rig.count(5000), workers=2) as (api, app):
            waits, end = [], time.monotonic() + rig.seconds(watched)
            with httpx.Client(timeout=90, trust_env=False) as user:
                while time.monotonic() < end:
                    waits.append(seconds_for(user.get, f"{app.url}/user/0"))
                    time.sleep(0.1)
            spans = app.spans("job")
            seconds = max(end for _, end in spans) - spans[0][0]
            figures = {
                "longest_wait_ms": max(waits) * 1000,
                "busy_percent": 100 * len(spans) * ms / 1000 / 2 / seconds,
                "dead": _jobs(api)["dead"],
            }
        yield f"{ms} ms", figures


def large_application(rig):
    """Jobs of 300 ms, of a minute, and of 5 ms mixed with 1 s, where all can run at once."""
    size, count = {"workers": 1, "threads": 2 * _CEILING}, rig.count(4000)
    with _burst(rig, [300] * count, **size) as (api, app):
        _wait_for_all(api, count)
        yield "300 ms", _openness(app.spans("job"))

    with _burst(rig, [60_000] * 40, **size) as (api, _):
        began = time.monotonic()
        while _jobs(api)["running"] < 40:
            time.sleep(0.05)
        figures = {"all_started_ms": (time.monotonic() - began) * 1000}
    yield "a minute", figures

    with _burst(rig, [5, 1000] * (count // 2), **size) as (api, app):
        _wait_for_all(api, count // 2 * 2)
        yield "quick and slow", _openness(app.spans("job"))


def _openness(spans):
    """Returns how many requests were open, and when that first came within 2% of the most."""
    changes = sorted([(start, 1) for start, _ in spans] + [(end, -1) for _, end in spans])
    open_counts = list(accumulate(change for _, change in changes))
    most, first, last = max(open_counts), changes[0][0], changes[-1][0]
    reached = next(at for (at, _), n in zip(changes, open_counts, strict=True) if n >= 0.98 * most)
    return {
        "most_open": most,
        "reached_ms": (reached - first) * 1000,
        "mean_open": sum(end - start for start, end in spans) / (last - first),
    }
