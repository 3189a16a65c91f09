"""PostgreSQL keeps every version of a row while a long snapshot is open, as in `pg_dump`."""

import psycopg

from duecall.store import open_database
from tests.harness import eventually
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


def test_a_table_is_vacuumed_once_under_a_snapshot_and_again_after_it(postgres_database):
    stats = "SELECT vacuum_count FROM pg_stat_user_tables WHERE relname = 'queue'"
    with (
        open_database(postgres_database) as db,
        connect_to_tables(postgres_database) as dump,
        psycopg.connect(postgres_database, autocommit=True) as admin,
    ):

        def vacuums_after_upkeep():
            db.upkeep()
            return admin.execute(stats).fetchone()[0]

        admin.execute("ALTER TABLE duecall.queue SET (autovacuum_enabled = false)")
        dump.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        dump.execute("SELECT 1")
        with connect_to_tables(postgres_database) as bloating:
            bloating.execute("INSERT INTO queue SELECT 1, 1, 1, n FROM generate_series(1, 6000) n")
            bloating.commit()
            bloating.execute("DELETE FROM queue")
        eventually(vacuums_after_upkeep, "a vacuum")
        assert vacuums_after_upkeep() == 1
        dump.rollback()
        assert vacuums_after_upkeep() == 2
