"""A target that is down for three hours, at 50 requests a second."""

import time
from collections import defaultdict

from bench import calls
from bench.copies import MARK, multiply
from bench.sink import Arrivals
from bench.timing import now_ms, seconds_for, spread, written
from duecall.testing import Kit
from tests.harness import Api, eventually, ok

_JOBS, _STEP_MS = 540_000, 20
_REPLAY_RATE = 10_000
# The kit sends nothing to the network, so these names are never looked up.
_DOWN, _OTHER, _ALERTS = (f"https://{name}.example/" for name in ("down", "other", "alerts"))


def outage(rig):
    """540,000 jobs through that outage with the hold on, on the test kit's clock."""
    started, count = time.monotonic(), rig.count(_JOBS)
    with (
        rig.database() as database,
        Kit(database=database) as kit,
        Api(kit.url, kit.api_key) as api,
    ):
        ok(api.put("/project/outage-policy", json={"holdSeconds": 6 * 3600}))
        ok(api.put("/project/alerts", json={"url": _ALERTS}))
        start = _ms(kit.now) + 1000
        end = start + count * _STEP_MS
        dues = {_DOWN: range(start, end, _STEP_MS), _OTHER: range(start, end + 600_000, 1000)}
        for origin, times in dues.items():
            items = (calls.item(f"{origin}{n}", written(at)) for n, at in enumerate(times))
            calls.bulk(api, calls.bulk_bodies(items))
        kit.on(f"{_DOWN}*", lambda request: 503 if _ms(request.time) < end else 200)

        delivered, failed = defaultdict(list), 0
        while _ms(kit.now) < end + 3_600_000:
            for request in kit.advance(seconds=5):
                origin, slash, number = request.url.rpartition("/")
                if origin + slash == _DOWN and _ms(request.time) < end:
                    failed += 1
                else:
                    delivered[origin + slash].append((int(number or 0), _ms(request.time)))
            kit.requests.clear()

        drained = max((at for _, at in delivered[_DOWN]), default=end)
        dead, alerts = api.read("/stats")["jobs"]["dead"], len(delivered[_ALERTS])
        held = Arrivals(delivered[_DOWN], dues[_DOWN])
        yield "held", {"delivered": len(held.lateness), "failed_attempts": failed, **held.faults}
        yield (
            "aftermath",
            {"dead_letters": dead, "alerts": alerts, "errors": dead + abs(alerts - 2)},
        )
        yield "back up to drained", {"seconds": (drained - end) / 1000}
        yield "another target", Arrivals(delivered[_OTHER], dues[_OTHER]).as_lateness()
        yield "real time", {"seconds": time.monotonic() - started}


def _ms(moment):
    return round(moment.timestamp() * 1000)


def replay(rig):
    """With the hold off: one call replays 540,000 dead letters at 10,000 a second."""
    size = 1000
    copies = max(rig.count(_JOBS) // size, 1)
    count = copies * size
    with rig.sink() as sink, rig.database() as database:
        sink.switch(down=True)
        with rig.serve(database, sink) as node:
            urls = (sink.url(f"switched/{MARK}{n:03}") for n in range(size))
            node.api.bulk(upserts=[calls.item(url, "now") for url in urls])
            eventually(lambda: node.api.read("/stats")["jobs"]["dead"] == size, "dead letters")
        multiply(database, copies, _JOBS * _STEP_MS)
        sink.switch(down=False)

        with rig.serve(database, sink, node.api.key) as node:
            with node.usage.watching_memory() as memory:
                asked = now_ms()
                matched = ok(
                    node.api.post("/executions/replay", json={"ratePerSecond": _REPLAY_RATE})
                )
                yield "the call", {"count": matched["count"], "ms": now_ms() - asked}
                others = _call_until_done(node, matched["sweepId"])
                figures = sink.collect("switched", [asked] * count).as_burst()
            yield "replay", {"asked_per_s": _REPLAY_RATE, **figures}
            yield "other calls meanwhile", {"calls": len(others), **spread(others)}
            yield "memory", memory


def _call_until_done(node, sweep_id):
    """Writes and reads in turn, and returns the milliseconds that each call took."""
    took, status = [], "running"
    while status == "running":
        time.sleep(0.02)
        took.append(1000 * seconds_for(node.api.schedule, node.sink.url("later"), "now | add 20d"))
        took.append(1000 * seconds_for(node.api.executions, limit=10))
        status = node.api.read(f"/sweeps/{sweep_id}")["status"]
    return took
