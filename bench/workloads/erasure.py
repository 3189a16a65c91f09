"""Erasing many jobs in a large database: other calls should hardly notice."""

import time

from bench import calls
from bench.bystander import bystander
from bench.copies import multiply
from bench.history import SPAN_MS
from bench.timing import now_ms
from tests.harness import ok

_SAMPLE = 1000
_TAG = "customer:7"


def erasure(rig):
    """Erases 100,000 jobs, spread evenly among 10,000,000, while the project schedules others."""
    count = rig.count(10_000_000)
    with rig.database() as database, rig.sink() as sink:
        with rig.serve(database, sink) as node:
            node.api.bulk(upserts=_sample(sink.url("later"), min(count, _SAMPLE)))
        multiply(database, max(count // _SAMPLE, 1), SPAN_MS)
        with rig.serve(database, sink, node.api.key) as node:
            with bystander(node, node.api.key) as figures:
                time.sleep(rig.seconds(3))
            yield "before", figures
            with bystander(node, node.api.key) as figures:
                started = now_ms()
                erased = _erase(node.api)
                seconds = (now_ms() - started) / 1000
                time.sleep(1)  # SQLite's log is emptied just afterwards.
            left = len(node.api.jobs(tag=_TAG))
            yield "erasing", figures | {"erased": erased, "seconds": seconds, "lost": left}


def _sample(url, size):
    later, tags = "now | add 200d", [[f"customer:{n % 100}"] for n in range(size)]
    return [calls.item(url, later, body=calls.BODY, tags=some) for some in tags]


def _erase(api):
    """Erases the tag's jobs, and returns how many there were once all are gone."""
    started = ok(api.post("/jobs/erase", json={"filter": {"tag": _TAG}}))
    while (sweep := api.read(f"/sweeps/{started['sweepId']}"))["status"] == "running":
        time.sleep(0.1)
    return sweep["done"]
