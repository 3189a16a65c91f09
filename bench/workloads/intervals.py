"""Generators on intervals, beside as many on cron rules."""

from bench import firing
from bench.timing import written


def intervals(rig):
    """100,000 generators on one tick: by cron, by an interval of elapsed time, and by the month."""
    kinds = {
        "cron": firing.as_generators,
        "every(24 hours)": _as_intervals("every(24 hours)"),
        "every(1 month), in a zone": _as_intervals("every(1 month)", timezone="Europe/Paris"),
    }
    for name, store in kinds.items():
        with rig.node(most_seconds=300) as node:
            yield name, firing.burst(node, rig.count(100_000), store)


def _as_intervals(rule, **fields):
    """Returns a store of generators that start at the volley's time."""

    def store(volley):
        start = {"startsAt": written(volley.first_due), **fields}
        firing.through_bulk(fields=lambda _: start, when=lambda _: rule)(volley)

    return store
