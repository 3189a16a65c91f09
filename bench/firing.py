"""Storing triggers ahead of their time, and seeing them arrive."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bench import calls
from bench.rig import Node
from bench.timing import moment, now_ms, seconds_for, sleep_until, written

STEADY_PER_SECOND = 200
_WARM_UP = 2000
_CALLERS = 16
_serial = itertools.count()


@dataclass
class Volley:
    """Triggers for /NAME/0, /NAME/1 and so on."""

    node: Node
    name: str
    count: int
    first_due: int
    step_ms: int

    def due(self, number):
        return self.first_due + number * self.step_ms

    def collect(self):
        sleep_until(self.due(self.count - 1))
        return self.node.sink.collect(self.name, [self.due(n) for n in range(self.count)])


def through_schedule(volley):
    """Works on any server that takes /schedule."""
    url = volley.node.sink.url(volley.name + "/{n}")
    text = calls.scheduling(volley.node, url=url, scheduled_at="{due}")
    calls.repeat(volley.node, text, volley.count, volley.first_due, volley.step_ms)


def through_bulk(fields=lambda number: {}, per_call=5000, when=written):
    def store(volley):
        url = volley.node.sink.url
        items = (
            calls.item(url(f"{volley.name}/{n}", n), when(volley.due(n)), **fields(n))
            for n in range(volley.count)
        )
        calls.bulk(volley.node.api, calls.bulk_bodies(items, per_call))

    return store


def through_calls(body=lambda number: calls.BODY, keys=(None,)):
    """Returns a store that makes a call for each trigger, taking the projects of `keys` in turn."""

    def store(volley):
        def schedule(number):
            url = volley.node.sink.url(f"{volley.name}/{number}", number)
            at, key = written(volley.due(number)), keys[number % len(keys)]
            volley.node.api.schedule(url, at, body=body(number), api_key=key)

        with ThreadPoolExecutor(_CALLERS) as pool:
            list(pool.map(schedule, range(volley.count)))

    return store


def as_generators(volley):
    volley.first_due += -volley.first_due % 1000
    through_bulk(when=lambda ms: f"cron({moment(ms):%S %M %H} * * *)")(volley)


def arm(node, count, store=None, *, step_ms=0, route="ok"):
    """Stores a volley, and returns just before its first trigger is due.

    A small volley goes first. It warms the server up, and shows how long storing will take. If
    storing overruns all the same, that volley is thrown away and another gets more time.
    """
    store = store or through_bulk()

    def stored(size, lead_ms, step_ms):
        volley = Volley(node, f"{route}/{next(_serial)}", size, now_ms() + round(lead_ms), step_ms)
        return volley, 1000 * seconds_for(store, volley) / size

    def discard(volley):
        if any((faults := volley.collect().faults).values()):
            raise RuntimeError(f"The warm-up went wrong: {faults}")

    volley, ms_each = stored(min(max(count // 10, 10), _WARM_UP), 200, 0)
    for margin in (1.3, 2, 4, 8):
        discard(volley)
        volley, ms_each = stored(count, 300 + margin * ms_each * count, step_ms)
        if volley.first_due - now_ms() > 100:
            sleep_until(volley.first_due - 50)
            return volley
    raise RuntimeError("Storing never ended before the first trigger was due")


def burst(node, count, store=None, route="ok"):
    """All due at one instant."""
    volley = arm(node, count, store, route=route)
    used = node.usage.cpu_meter()
    return volley.collect().as_burst() | {"cpu_us_each": used() * 1e6 / count}


def arm_steady(node, seconds, store=None):
    """Arms a volley of 200 a second."""
    return arm(node, STEADY_PER_SECOND * seconds, store, step_ms=1000 // STEADY_PER_SECOND)


def lateness(node, seconds, store=None):
    return arm_steady(node, seconds, store).collect().as_lateness()


def right_now(nodes, count):
    """From just before a call that names no time, on each node in turn, to the arrival."""
    name, sink, called = f"ok/{next(_serial)}", nodes[0].sink, []
    for number, node in zip(range(count), itertools.cycle(nodes)):
        called.append(now_ms())
        node.api.schedule(sink.url(f"{name}/{number}"), body=calls.BODY)
        sleep_until(called[-1] + 10)
    return sink.collect(name, called).as_lateness()
