"""While a heavy call is written, other projects go on, and its own keeps its order."""

import asyncio
import math
import select
import threading
from contextlib import closing
from copy import copy
from dataclasses import replace

import pytest

from duecall.api.backend.access import Backend, Caller
from duecall.api.endpoints import bulk
from duecall.engine import waiting_calls
from duecall.engine.side_writer import SideWriter
from duecall.settings import Settings
from duecall.store import answering, open_ledgers
from duecall.store import commands as c
from duecall.store.drivers import connect
from tests.harness.waiting import PATIENCE, eventually
from tests.store.consistency import check_tables, read_tables
from tests.store.rig import Node, Rig, outcome, value_of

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
        assert select.select([self.node.commits.side_writer], [], [], PATIENCE)[0]
        self.work()

    def names(self):
        return [name for name, _ in self.answers]

    def jobs(self):
        check_tables(tables := read_tables(self.rig.db, self.rig.project_id))
        return tables.jobs


@pytest.fixture
def scene(rig, monkeypatch):
    with closing(SideWriter(rig.db, rig.node.settings, rig.clock)) as side_writer:
        rig.node.commits.side_writer = side_writer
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


def test_a_short_declare_that_cancels_many_is_heavy(scene, database):
    async def declare_nothing():
        settings = Settings(database=database)
        with closing(Backend(settings, scene.rig.clock, submit)) as backend:
            caller = Caller(backend, scene.rig.project_id, "schedule")
            await bulk.declare(caller, b'{"items": []}')

    def submit(call, then):
        waiting.add([call], reply_to=None)
        then(answering.answer([]))

    drafts = [scene.rig.draft(scheduled_at=LATER, custom_key=f"k{n}") for n in range(HEAVY)]
    scene.call(scene.rig, "declare", c.DeclareScope("default", drafts, dry_run=False))
    eventually(lambda: scene.work() or scene.answers, "the answer")
    waiting = waiting_calls.WaitingCalls()
    asyncio.run(declare_nothing())
    assert waiting.take_heavy(set_aside=())


def test_a_node_that_stops_waits_for_it(scene):
    scene.rig.schedule()
    scene.call_heavy(scene.rig, "heavy")
    scene.begin()
    scene.go_on.release()
    scene.node.interrupt_all()
    assert scene.names() == ["heavy"]
    assert "retrying" in [job.status for job in scene.jobs()]


def test_a_call_that_never_ends_is_reported(scene, monkeypatch):
    obstacles = []
    monkeypatch.setattr(scene.node.health, "note_obstacle", obstacles.append)
    scene.call_heavy(scene.rig, "heavy")
    scene.begin()
    scene.node.beat()
    assert not obstacles
    scene.node.settings = replace(scene.node.settings, rescue_seconds=1e-9)
    scene.node.beat()
    assert obstacles == ["the writing of a large call does not end"]
    scene.finish()


@pytest.mark.parametrize("database_kind", ["postgresql"])
class TestBesideAnotherNodesHeavyCall:
    @pytest.fixture
    def peer(self, scene, database):
        with connect(database) as db:
            node = Node(db, scene.rig.clock)
            with closing(SideWriter(db, node.settings, node.clock)) as node.commits.side_writer:
                peer = copy(scene)
                peer.node, peer.answers, peer.claimed = node, [], []
                yield peer

    def edit(self, peer, name, when):
        draft = peer.rig.draft(scheduled_at=when, custom_key="k0")
        peer.call(peer.rig, name, c.Schedule(draft, None))

    def test_other_projects_go_on_and_the_occupied_one_keeps_its_order(self, scene, peer):
        scene.call_heavy(scene.rig, "heavy")
        scene.begin()
        self.edit(peer, "first", "2100-01-01")
        peer.call(scene.other, "other", c.Schedule(scene.other.draft(), None))
        peer.work()
        self.edit(peer, "second", "2101-01-01")
        peer.work()
        assert (peer.names(), peer.claimed) == (["other"], [scene.other.project_id])

        scene.finish()
        eventually(lambda: peer.work() or len(peer.answers) == 3, "the answers")
        assert peer.names() == ["other", "first", "second"]
        assert [accepted.edited for _, accepted in peer.answers] == [False, True, True]

    def test_so_it_does_in_batches_that_were_under_way(self, scene, peer, monkeypatch):
        self.edit(peer, "before", "2099-01-01")
        peer.work()
        monkeypatch.setattr(open_ledgers, "_UNDISTURBED_TO_TRUST", 0)
        scene.call_heavy(scene.rig, "heavy")
        scene.begin()
        with monkeypatch.context() as unheard:
            unheard.setattr(peer.node.db, "receive_commits", lambda wait: None)
            for name in ("first", "second"):
                peer.call(peer.rig, name, c.Schedule(peer.rig.draft(scheduled_at=LATER), None))
                peer.node.advance()
        peer.work()
        assert peer.names() == ["before"]
        scene.finish()
        eventually(lambda: peer.work() or len(peer.answers) == 3, "the answers")
        assert peer.names() == ["before", "first", "second"]
        assert len(scene.jobs()) == HEAVY + 2

    def test_another_projects_heavy_call_gets_in_line(self, scene, peer):
        scene.call_heavy(scene.rig, "heavy")
        scene.begin()
        self.edit(peer, "light", "2100-01-01")
        peer.work()
        peer.call_heavy(scene.other, "other")
        peer.work()
        assert peer.node.commits.side_writer.has_heavy_call()
        scene.go_on.release(2)
        eventually(lambda: peer.work() or len(peer.answers) == 2, "the answers")

    def test_a_wait_that_runs_out_refuses_only_that_projects_calls(self, scene, peer):
        scene.call_heavy(scene.rig, "heavy")
        scene.begin()
        statuses, call = [], c.Call(peer.rig.project_id, c.Schedule(peer.rig.draft(), None))
        peer.node.note_calls([call], lambda _, some: statuses.extend(status for status, _ in some))
        eventually(lambda: peer.work() or statuses, "the refusal")
        assert (statuses, peer.node.health.outage) == ([503], None)
        scene.go_on.release()

    def test_an_outcome_waits_and_is_not_taken_for_a_stray(self, scene, peer):
        peer.call(peer.rig, "job", c.Schedule(peer.rig.draft(), None))
        peer.work()
        scene.call_heavy(scene.rig, "heavy")
        scene.begin()
        peer.node.note_outcomes([outcome(*key, 200) for key in peer.node.attempts.running])
        peer.work()
        peer.node.beat()
        assert not peer.node.attempts.ended
        scene.finish()
        eventually(lambda: peer.work() or not peer.node.has_unfinished_work(), "the outcome")
        assert "completed" in [job.status for job in scene.jobs()]


@pytest.mark.parametrize("database_kind", ["postgresql"])
def test_without_a_connection_to_spare_the_main_writer_takes_the_call(scene, postgres, database):
    postgres.execute(f"ALTER DATABASE {database.rpartition('/')[2]} ALLOW_CONNECTIONS false")
    scene.call_heavy(scene.rig, "heavy")
    eventually(lambda: scene.work() or scene.answers, "the answer")
    assert scene.names() == ["heavy"]
    assert len(scene.jobs()) == HEAVY
