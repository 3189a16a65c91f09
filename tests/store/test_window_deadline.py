"""An attempt that is claimed just before its window closes may not wait in the sender past it."""

import time

from duecall.store import open_database
from tests.store.rig import Node, Rig, StillClock


def test_the_sender_is_told_when_the_window_closes(tmp_path):
    with open_database(str(tmp_path / "duecall.db")) as db:
        rig, claims = Rig(Node(db, StillClock())), []
        rig.schedule(window="00:00-00:01", scheduled_at="now | add 59s")
        rig.clock.ms += 59_900
        before = time.monotonic()
        while rig.node.is_busy():
            claims += rig.node.step([])[1]
        (claim,) = claims
        assert before + 0.099 < claim.start_by < time.monotonic() + 0.101
