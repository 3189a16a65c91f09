"""An origin's limit is one for all nodes, and the sender is told of it."""

from duecall.domain.attempt import Outcome
from duecall.domain.capacity import START
from duecall.store import commands as c
from tests.store.rig import Node

ORIGIN = "https://one.example"


def test_what_one_node_has_learnt_holds_for_another(rig):
    def add(count):
        return c.ApplyBulk([rig.draft() for _ in range(count)], [], [], False)

    rig.do(add(START + 4))
    rig.settle(300)
    rig.node.note_outcomes(Outcome(rig.project_id, a.execution_id, 300, 200) for a in rig.sent)
    rig.settle()
    assert len(rig.sent) == START + 4

    _, (claim,) = Node(rig.db, rig.clock).step([c.Call(rig.project_id, add(100))])

    assert claim.most_open == {ORIGIN: 2 * START}
    with rig.ledger() as ledger:
        assert ledger.running.load_counts().total() == 2 * START


def test_light_traffic_stores_nothing(rig):
    for _ in range(START):
        rig.schedule()
    with rig.ledger() as ledger:
        assert (len(rig.sent), ledger.gates.starting_with("")) == (START, [])
