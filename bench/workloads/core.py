"""Taking calls and sending requests: at their plainest, on several nodes, and under strain."""

import os
import subprocess
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from bench import calls, firing
from duecall.settings import Settings
from tests.harness import at_once


def headline(rig):
    """Idle memory and CPU, lateness at 200/s, a burst of 20,000, and ingest."""
    with rig.node() as node:
        yield from headline_of(rig, node)


def headline_of(rig, node):
    """Yields the headline's figures for any server that takes /schedule."""
    node.usage.idle(rig.seconds(1))  # Lets start-up end.
    yield "idle", node.usage.idle(rig.seconds(2))
    yield "lateness", firing.lateness(node, rig.seconds(15), firing.through_schedule)
    yield "burst", firing.burst(node, rig.count(20_000), firing.through_schedule)
    yield "ingest", calls.ingest(node, rig.seconds(8))


def right_now(rig):
    """How soon a job for right now arrives."""
    with rig.node() as node:
        yield "call to arrival", firing.right_now([node], rig.count(300))


def nodes(rig):
    """One, two and three nodes, always on PostgreSQL."""
    for count in (1, 2, 3):
        with rig.sink() as sink, rig.database("postgresql") as database, ExitStack() as stack:
            first = stack.enter_context(rig.serve(database, sink))
            cluster = [first] + [
                stack.enter_context(rig.serve(database, sink, first.api.key))
                for _ in range(count - 1)
            ]
            burst = firing.arm(first, rig.count(20_000)).collect().as_burst()
            yield f"burst, {count} of them", burst
            yield f"right now, {count} of them", firing.right_now(cluster, rig.count(200))
            yield f"ingest, {count} of them", _ingest_on_all(cluster, rig.seconds(3))


def _ingest_on_all(cluster, seconds):
    runs = at_once(len(cluster), lambda number: calls.ingest(cluster[number], seconds))
    merged = {"acks_per_s": sum, "p99_ms": max, "errors": sum}
    return {name: merge(run[name] for run in runs) for name, merge in merged.items()}


def mixed(rig):
    """Ingest while a burst of 50,000 fires, and while 200 a second do."""
    with rig.node() as node:
        volley = firing.arm(node, rig.count(50_000))
        yield "ingest during a burst", calls.ingest(node, rig.seconds(3))
        yield "that burst", volley.collect().as_burst()
        volley = firing.arm_steady(node, rig.seconds(3))
        yield "ingest during 200/s", calls.ingest(node, rig.seconds(3))
        yield "their lateness", volley.collect().as_lateness()


def slow_disk(rig):
    """A disk whose syncs take 2 ms longer."""
    with rig.folder() as folder:
        folder.chmod(0o755)  # PostgreSQL may run as another user.
        source, shim = Path(__file__).parents[1] / "slow_sync.c", folder / "slow_sync.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", shim, source], check=True)
        with patch.dict(os.environ, LD_PRELOAD=str(shim)), rig.node() as node:
            yield "lateness", firing.lateness(node, rig.seconds(3))
            yield "burst", firing.burst(node, rig.count(20_000))
            yield "ingest", calls.ingest(node, rig.seconds(3))
            yield "ingest, one caller", calls.ingest(node, 1, connections=1)


def overload(rig):
    """Twice as many callers as the server will queue, while 200 jobs a second are due."""
    callers = 2 * Settings().workers * Settings().max_waiting_calls
    with rig.node() as node:
        volley = firing.arm_steady(node, seconds := rig.seconds(5))
        with node.usage.watching_memory() as memory:
            figures = calls.ingest(node, seconds, connections=callers, overload=True)
        yield "calls", {"callers": callers, **figures, **memory}
        yield "jobs due meanwhile", volley.collect().as_lateness()
        yield "ingest afterwards", calls.ingest(node, 1)
