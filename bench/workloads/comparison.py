"""duecall beside other job queues, under the same three loads."""

from functools import partial

from bench import peers
from bench.rig import Rig
from bench.workloads.core import headline_of

SYSTEMS = {
    "duecall, SQLite": partial(Rig.node, kind="sqlite"),
    "duecall, PostgreSQL": partial(Rig.node, kind="postgresql", delay_ms=0),
    "duecall, PostgreSQL 2 ms away": partial(Rig.node, kind="postgresql", delay_ms=2),
    "BullMQ": peers.bullmq,
    "Graphile Worker": peers.graphile_worker,
    "Graphile Worker, 2 ms away": partial(peers.graphile_worker, delay_ms=2),
    "PgQueuer": peers.pgqueuer,
    "Celery": peers.celery,
}
_COLUMNS = {
    "Stored a second": "{acks_per_s:,.0f}",
    "Ack p99": "{ack_p99_ms:.1f} ms",
    "Sent a second": "{fires_per_s:,.0f}",
    "Lateness p99": "{lateness_p99_ms:.0f} ms",
    "Idle memory": "{idle_pss_mb:.0f} MB",
}


def compare(rig):
    """The headline of duecall and of four job queues, as a table."""
    for name in rig.systems or SYSTEMS:
        with SYSTEMS[name](rig) as node:
            figures = dict(headline_of(rig, node))
        ingest, burst, lateness = figures["ingest"], figures["burst"], figures["lateness"]
        row = {
            "acks_per_s": ingest["acks_per_s"],
            "ack_p99_ms": ingest["p99_ms"],
            "fires_per_s": burst["fires_per_s"],
            "lateness_p99_ms": lateness["p99_ms"],
            "idle_pss_mb": figures["idle"]["pss_mb"],
            "errors": ingest["errors"],
        }
        faults = {
            fault: burst[fault] + lateness[fault] for fault in ("lost", "duplicates", "early")
        }
        yield name, row | faults


def table(figures, sync_us):
    """Returns the figures of `compare` in Markdown, with the disk's sync time below them."""
    rows = [["System", *_COLUMNS], ["---", *["---:"] * len(_COLUMNS)]]
    for name, row in figures.items():
        rows.append([name, *(cell.format(**row) for cell in _COLUMNS.values())])
    lines = [f"| {' | '.join(cells)} |" for cells in rows]
    return "\n".join([*lines, "", f"The disk syncs in {sync_us:,} µs."])
