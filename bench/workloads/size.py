"""A database that has grown: nothing should get slower or bigger with it."""

import statistics
import time
from urllib.parse import urlencode

import httpx

from bench import calls, firing
from bench.copies import MARK
from bench.history import filled
from bench.timing import seconds_for
from tests.harness import ok

OLD_KEY = f"order-{0:0{len(MARK)}}-0"
_PATIENCE_SECONDS = 3
_WEEK = {"from": "now|add -8d", "to": "now"}
# A handful, none, many that are all old, and most rows; then many tags, and none.
_PREFIXES = [
    *({"keyPrefix": text} for text in (OLD_KEY[:-1] + "12", "unused", OLD_KEY[:-4], "order-")),
    *({"tag": pattern} for pattern in ("tenant:*", "tenant:7*", "unused*")),
]
_JOB_STATUSES = ("registered", "running", "retrying", "completed", "dead", "cancelled")


def million(rig):
    """1,000,000 pending jobs and as many executions: start-up, burst, ingest, lists, memory."""
    yield from _grown(rig, rig.count(1_000_000))


def ten_million(rig):
    """The same with 10,000,000 of each."""
    yield from _grown(rig, rig.count(10_000_000))


def _grown(rig, count):
    started = time.monotonic()
    with filled(rig, count) as (database, key), rig.sink() as sink:
        yield "filling", {"seconds": time.monotonic() - started}
        started = time.monotonic()
        with rig.serve(database, sink, key) as node, node.usage.watching_memory() as memory:
            ok(node.api.get("/readyz"))
            yield "start-up", {"seconds": time.monotonic() - started}
            yield "jobs", node.api.read("/stats")["jobs"]
            yield "burst", firing.burst(node, rig.count(20_000))
            yield "ingest", calls.ingest(node, rig.seconds(5))
            keyed = calls.scheduling(node, custom_key="{random}", tags="email")
            yield "ingest, random keys and a tag", calls.ingest(node, rig.seconds(3), keyed)
            # Last, because the server carries on with a list that we gave up on.
            yield from _reads(node.api)
        yield "memory", memory


def page_ms(caller, path):
    """The median of three. One that takes longer than our patience counts as that long."""
    try:
        times = [seconds_for(_get, caller, path) for _ in range(3)]
    except httpx.ReadTimeout:
        times = [_PATIENCE_SECONDS]
    return 1000 * statistics.median(times)


def _get(caller, path):
    return caller.get(path, timeout=_PATIENCE_SECONDS).raise_for_status()


def _reads(api):
    """Each list's first page, and one near its far end."""
    by_id = _cursor_near_the_end(api, "executions")
    by_time = {
        "now": api.read("/jobs", to="now | add 30d", limit=1)["nextCursor"],
        _WEEK["from"]: _cursor_near_the_end(api, "jobs"),
    }
    for path in ("/stats", "/stats?hours=168", "/metrics"):
        yield path, {"ms": page_ms(api, path)}
    slowest = 0
    for label, (name, query) in _lists(api).items():
        path = f"/{name}?{urlencode(query)}"
        deep = by_time.get(query.get("from"), by_id) if name == "jobs" else by_id
        times = {"first_ms": page_ms(api, path), "deep_ms": page_ms(api, f"{path}&cursor={deep}")}
        slowest = max(slowest, *times.values())
        answered = times["first_ms"] < 1000 * _PATIENCE_SECONDS
        rows = len(ok(api.get(path))[name.rpartition("/")[2]]) if answered else 0
        yield label, times | {"rows": rows, "errors": int(not answered)}
    yield "slowest list", {"ms": slowest}


def _cursor_near_the_end(api, name):
    """One with about a day of the week's history beyond it, or less history if there is less."""
    bounds = (f"now | add -{hours}h" for hours in (144, 24, 1, 0))
    return next(c for to in bounds if (c := api.read(f"/{name}", to=to, limit=1)["nextCursor"]))


def _lists(api):
    """Each filter alone, then some pairs: among those, common values that never meet."""
    (job,) = api.jobs(customKey=OLD_KEY)
    (generator,) = api.generators(limit=1)
    queries = {
        "jobs": [
            {},
            *({"status": status} for status in _JOB_STATUSES),
            {"id": job["id"]},
            {"customKey": OLD_KEY},
            {"generatorId": generator["id"]},
            {"tag": "email"},
            {"tag": "tenant:7"},
            *_PREFIXES,
            {"from": "now"},
            _WEEK,
            {"status": "dead", "tag": "billing"},
            {"status": "cancelled", "tag": "tenant:7"},
            {"status": "dead", "from": "now"},
            {"tag": "tenant:7", **_WEEK},
            {"tag": "unused", **_WEEK},
        ],
        "executions": [
            {},
            {"jobId": job["id"]},
            {"customKey": OLD_KEY},
            *({"jobStatus": status} for status in ("running", "retrying", "completed", "dead")),
            *({"executionStatus": status} for status in ("running", "succeeded", "failed")),
            {"httpStatus": 200},
            {"httpStatus": 404},
            {"errorKind": api.executions(customKey=OLD_KEY[:-1] + "3")[0]["errorKind"]},
            {"deadLetterOnly": "true"},
            {"tag": "email"},
            {"tag": "tenant:7"},
            *_PREFIXES,
            _WEEK,
            {"deadLetterOnly": "true", "tag": "billing"},
            {"httpStatus": 404, "tag": "email"},
            {"httpStatus": 200, "executionStatus": "failed"},
        ],
        f"jobs/{job['id']}/executions": [{}],
        "generators": [{}, {"status": "active"}, {"customKey": "g-0"}, {"keyPrefix": "g-"}],
    }
    listed = {}
    for name, alike in queries.items():
        for query in alike:
            label = " ".join([f"/{name}", *(f"{k}={v}" for k, v in query.items())])
            listed[label.replace(job["id"], "ID").replace(generator["id"], "ID")] = (name, query)
    return dict(sorted(listed.items(), key=lambda entry: len(entry[1][1]) > 1))
