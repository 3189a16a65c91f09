"""`overlap: skip` between nodes, and what it costs a claim."""

from copy import copy

from duecall.store import open_database
from duecall.store.tables.jobs import Jobs
from tests.store.consistency import check_tables, read_tables
from tests.store.rig import Node, Rig, StillClock

SECOND_MS = 1000


def test_a_node_skips_what_another_runs_with_one_look_up_for_all(database, monkeypatch):
    look_ups, unfinished_of = [], Jobs.unfinished_of
    monkeypatch.setattr(Jobs, "unfinished_of", lambda *a: look_ups.append(a) or unfinished_of(*a))
    with open_database(database) as db:
        one = Rig(Node(db, StillClock()))
        other = copy(one)
        other.node, other.sent = Node(db, one.clock), []
        for _ in range(3):
            one.schedule(scheduled_at="every(1 second)", overlap="skip")
        one.settle(SECOND_MS)
        one.clock.ms += SECOND_MS
        other.node.look()
        other.settle()
        tables = read_tables(db, one.project_id)
        assert (len(one.sent), len(other.sent), len(look_ups)) == (3, 0, 2)
        assert [job.status for job in tables.jobs].count("skipped") == 3
        check_tables(tables)
