"""The jobs that are due and not running. They are counted, so the cost grows with their number."""

from collections import Counter
from itertools import chain, pairwise

from duecall.domain.gate import CAPACITY, OUTAGE, Gate
from duecall.domain.lane import UNPARKED
from duecall.shapes.base import Instant
from duecall.shapes.projects import Backlog, OriginBacklog, Outage, TagBacklog
from duecall.shapes.triggers import Reason
from duecall.store.drivers.base import Row
from duecall.store.ledger import Ledger
from duecall.store.tables.gates import name_range

_LISTED = 20
# With a tag of its own, each job is a lane, and reading millions would slow every other call.
_MOST_LANES = 10_000
# So the gates of tags, of capacity and of outages are read apart, lest one kind hide another.
_STRETCHES = list(pairwise(sorted([*name_range(""), *name_range(CAPACITY), *name_range(OUTAGE)])))


def backlog(ledger: Ledger) -> Backlog:
    policies = ledger.policies
    found = [_due_lanes(ledger, "parked_on = ?", UNPARKED)]
    found += [_due_lanes(ledger, "parked_on > ? AND parked_on < ?", *ends) for ends in _STRETCHES]
    by_reason: Counter[Reason] = Counter()
    by_tag: Counter[str] = Counter()
    by_origin: Counter[str] = Counter()
    for origin, tag_list, reason, count in chain(*found):
        tags = tag_list.split()
        by_reason["paused" if policies.pause(tags) else reason or "capacity"] += count
        by_origin[origin] += count
        for tag in tags:
            by_tag[tag] += count
    return Backlog(
        by_origin.total(),
        dict(by_reason),
        [TagBacklog(*pair) for pair in by_tag.most_common(_LISTED)],
        [OriginBacklog(*pair) for pair in by_origin.most_common(_LISTED)],
        partial=_MOST_LANES in map(len, found),
    )


def origins_down(ledger: Ledger) -> list[Gate]:
    return [gate for gate in ledger.gates.starting_with(OUTAGE) if gate.down_since is not None]


def outages(ledger: Ledger) -> list[Outage]:
    return [_outage(ledger, gate) for gate in origins_down(ledger)]


def _outage(ledger: Ledger, gate: Gate) -> Outage:
    assert gate.down_since is not None
    held = _due_lanes(ledger, "parked_on = ?", gate.name)
    return Outage(
        gate.name.removeprefix(OUTAGE),
        Instant.at(gate.down_since),
        Instant.at(max(gate.probe_at, ledger.now)),
        sum(count for *_, count in held),
        partial=len(held) == _MOST_LANES,
    )


def _due_lanes(ledger: Ledger, parked: str, *gates: str) -> list[Row]:
    """For each, its origin and tags, why its gate is shut, and how many of its jobs are due."""
    sql = f"""
        SELECT origin, tag_list,
          (SELECT reason FROM gates g WHERE g.name = parked_on AND g.project_id = n.project_id),
          (SELECT count(*) FROM queue q
           WHERE q.lane_id = n.id AND q.project_id = n.project_id AND q.due_at <= ?)
        FROM lanes n WHERE project_id = ? AND {parked} AND due_at <= ? LIMIT ?
    """
    return ledger.db.rows(sql, ledger.now, ledger.project.id, *gates, ledger.now, _MOST_LANES)
