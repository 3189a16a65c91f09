"""Another project that keeps calling, to show whether a workload holds it up."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from bench.timing import now_ms, seconds_for
from tests.harness import Api

_PAUSE_SECONDS = 0.02


@contextmanager
def bystander(node, key):
    """Schedules jobs for right now with that key, and asks `/healthz`, while the block runs.

    It yields figures, which are filled in when the block ends: the longest wait for each kind of
    reply, and the time from just before a call to its request's arrival.
    """
    name, figures, over = f"ok/{uuid.uuid4().hex}", {}, threading.Event()
    called_at, waits, statuses, health_waits = [], [], [], []

    def schedule(api):
        url = node.sink.url(f"{name}/{len(called_at)}")
        called_at.append(now_ms())
        statuses.append(api.try_schedule(url).status_code)
        waits.append(now_ms() - called_at[-1])

    def ask_health(api):
        health_waits.append(1000 * seconds_for(lambda: api.get("/healthz").raise_for_status()))

    def repeat(call):
        with Api(node.api.url, key) as api:
            api.timeout = 120
            call(api)
            while not over.wait(_PAUSE_SECONDS):
                call(api)

    with ThreadPoolExecutor(2) as pool:
        callers = [pool.submit(repeat, call) for call in (schedule, ask_health)]
        try:
            yield figures
        finally:
            over.set()
    for caller in callers:
        caller.result()
    figures.update(
        call_max_ms=max(waits),
        healthz_max_ms=max(health_waits),
        **node.sink.collect(name, called_at).as_lateness(),
        errors=sum(status >= 300 for status in statuses),
    )
