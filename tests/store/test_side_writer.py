"""While a heavy call is written, other projects go on, and its own keeps its order."""

import math
import select
import threading
from contextlib import closing

import pytest

from duecall.engine import waiting_calls
from duecall.engine.side_writer import SideWriter
from duecall.store import answering
from duecall.store import commands as c
from duecall.store.drivers import connect
from tests.harness.waiting import PATIENCE, eventually
from tests.store.consistency import check_tables, read_tables
from tests.store.rig import Rig, outcome, value_of

LATER = "now | add 1d"
HEAVY = 6


class Scene:
    """A node whose side writer stops in the middle of each heavy call, until `finish`."""

    def __init__(self, rig, monkeypatch):
        self.rig, self.node, self.other = rig, rig.node, Rig(rig.node, "other")
        self.answers, self.claimed = [], []
        self.began, self.go_on = threading.Semaphore(0), threading.Semaphore(0)
        apply_bulk = answering._OPERATIONS[c.ApplyBulk]

        def apply_and_stop(ledger, command):
            results = apply_bulk(ledger, command)
            if threading.current_thread() is not threading.main_thread():
                self.began.release()
                assert self.go_on.acquire(timeout=PATIENCE)
            return results

        monkeypatch.setattr(waiting_calls, "BATCH_COST", HEAVY - 1)
        monkeypatch.setitem(answering._OPERATIONS, c.ApplyBulk, apply_and_stop)

    def call(self, rig, name, command):
        def note(_, some):
            self.answers += [(name, value_of(command, reply)) for reply in some]

        self.node.note_calls([c.Call(rig.project_id, command)], note)

    def call_heavy(self, rig, name):
        drafts = [rig.draft(scheduled_at=LATER, custom_key=f"k{n}") for n in range(HEAVY)]
        self.call(rig, name, c.ApplyBulk(drafts, [], [], dry_run=False))

    def work(self):
        """Does all that needs no waiting for the side writer."""
        self.node.deliver_to(lambda claims: self.claimed.extend(n.project_id for n in claims))
        for _ in range(20):
            self.node.advance()
            self.node.commits.settle(wait=True)
            if self.node.seconds_to_wait():
                return
        raise AssertionError("The node never comes to rest")

    def begin(self):
        self.work()
        assert self.began.acquire(timeout=PATIENCE)

    def finish(self):
        self.go_on.release()
        assert select.select([self.node.side_writer], [], [], PATIENCE)[0]
        self.work()

    def names(self):
        return [name for name, _ in self.answers]

    def jobs(self):
        check_tables(tables := read_tables(self.rig.db, self.rig.project_id))
        return tables.jobs


@pytest.fixture
def scene(rig, monkeypatch):
    with closing(SideWriter(rig.db, rig.node.settings, rig.clock)) as rig.node.side_writer:
        yield Scene(rig, monkeypatch)


def test_another_project_is_answered_and_sent_meanwhile(scene):
    scene.call_heavy(scene.rig, "heavy")
    scene.begin()
    scene.call(scene.other, "light", c.Schedule(scene.other.draft(), None))
    scene.work()
    assert (scene.names(), scene.claimed) == (["light"], [scene.other.project_id])
    assert scene.node.has_unfinished_work()
    scene.finish()
    assert scene.names() == ["light", "heavy"]
    assert len(scene.jobs()) == HEAVY


def test_its_own_calls_jobs_and_outcomes_wait_and_then_go(scene):
    rig = scene.rig
    rig.schedule()
    rig.schedule(scheduled_at="now | add 1s")
    [running] = rig.sent
    scene.call_heavy(rig, "heavy")
    scene.call(rig, "edit", c.Schedule(rig.draft(scheduled_at=LATER, custom_key="k0"), None))
    scene.begin()
    rig.clock.ms += 1000
    rig.node.note_outcomes([outcome(rig.project_id, running.execution_id, 200)])
    scene.work()
    rig.node.beat()  # It must not take the attempt whose outcome waits for one that was never sent.
    assert (scene.names(), scene.claimed) == ([], [])
    assert rig.node.seconds_to_wait() == math.inf

    scene.finish()
    assert (scene.names(), scene.claimed) == (["heavy", "edit"], [rig.project_id])
    assert scene.answers[1][1].edited
    assert [job.status for job in scene.jobs() if job.id == running.job_id] == ["completed"]


def test_heavy_calls_go_one_at_a_time_and_a_due_job_goes_between_them(scene):
    scene.rig.schedule(scheduled_at="now | add 1s")
    scene.call_heavy(scene.rig, "first")
    scene.call_heavy(scene.rig, "second")
    scene.begin()
    scene.call(scene.other, "light", c.Schedule(scene.other.draft(scheduled_at=LATER), None))
    scene.work()
    scene.rig.clock.ms += 1000
    scene.finish()
    assert (scene.names(), scene.claimed) == (["light", "first"], [scene.rig.project_id])
    scene.finish()
    assert {result.operation for result in scene.answers[2][1]} == {"unchanged"}


def test_a_job_that_it_makes_due_is_sent_without_a_heartbeat(scene):
    drafts = [scene.rig.draft() for _ in range(HEAVY)]
    scene.call(scene.rig, "heavy", c.ApplyBulk(drafts, [], [], dry_run=False))
    scene.begin()
    scene.finish()
    assert len(scene.node.attempts.running) == HEAVY


@pytest.mark.parametrize("database_kind", ["sqlite"])
def test_a_change_before_it_has_the_lock_is_not_overwritten(scene, database):
    scene.call_heavy(scene.rig, "heavy")
    scene.begin()
    with connect(database) as db:
        key = c.Schedule(scene.rig.draft(scheduled_at=LATER, custom_key="k0"), None)
        type(scene.node)(db, scene.rig.clock).step([c.Call(scene.rig.project_id, key)])
    scene.finish()
    assert scene.answers[0][1][0].operation == "unchanged"
    assert len(scene.jobs()) == HEAVY


def test_a_node_that_stops_waits_for_it(scene):
    scene.rig.schedule()
    scene.call_heavy(scene.rig, "heavy")
    scene.begin()
    scene.go_on.release()
    scene.node.interrupt_all()
    assert scene.names() == ["heavy"]
    assert "retrying" in [job.status for job in scene.jobs()]


@pytest.mark.parametrize("database_kind", ["postgresql"])
def test_without_a_connection_to_spare_the_main_writer_takes_the_call(scene, postgres, database):
    postgres.execute(f"ALTER DATABASE {database.rpartition('/')[2]} ALLOW_CONNECTIONS false")
    scene.call_heavy(scene.rig, "heavy")
    eventually(lambda: scene.work() or scene.answers, "the answer")
    assert scene.names() == ["heavy"]
    assert len(scene.jobs()) == HEAVY
