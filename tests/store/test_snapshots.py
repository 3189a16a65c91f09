"""PostgreSQL keeps every version of a row while a long snapshot is open, as in `pg_dump`."""

from duecall.store import open_database
from tests.harness.postgres import connect_to_tables
from tests.store.rig import Node, Rig, StillClock

_PAGES_READ = "SELECT pg_stat_get_xact_blocks_fetched('lanes'::regclass)"


def test_moving_a_lane_does_not_read_its_old_versions(postgres_database):
    with open_database(postgres_database) as db, connect_to_tables(postgres_database) as dump:
        rig = Rig(Node(db, StillClock()))
        rig.schedule(scheduled_at="2100-01-01")
        dump.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        [(lane_id,)] = dump.execute("SELECT id FROM lanes")

        def pages_read_by_move(due_at):
            with db.writing():
                before = db.value(_PAGES_READ)
                db.update("lanes", "id, project_id", "due_at", [(lane_id, rig.project_id, due_at)])
                return db.value(_PAGES_READ) - before

        pages = [pages_read_by_move(due_at) for due_at in range(100)]
    assert 0 < pages[-1] < 20
