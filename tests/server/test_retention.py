"""With a short retention, a database levels off under steady load."""

import os
import time
from base64 import b64encode
from pathlib import Path

from duecall.store.drivers import connect
from tests.harness import Postgres, Server, eventually

SECOND = 1 / 86_400
MB = 1_000_000
WAVES, JOBS_PER_WAVE, BODY_BYTES = 60, 50, 40_000
WRITTEN = WAVES * JOBS_PER_WAVE * BODY_BYTES


def row_counts(database):
    with connect(database) as db, db.reading():
        return {table: db.value(f"SELECT count(*) FROM {table}") for table in db.tables()}


def sizes_under_load(server, target, measure):
    """What `measure` says after each wave. They come evenly, unless pruning has to catch up."""
    api, sizes = server.api(), []
    for _ in range(WAVES):
        next_wave = time.monotonic() + 0.15
        item = {"url": target.url(), "bodyBase64": b64encode(os.urandom(BODY_BYTES)).decode()}
        api.bulk(upserts=[item] * JOBS_PER_WAVE)
        eventually(lambda: row_counts(server.database)["jobs"] <= 5 * JOBS_PER_WAVE, "pruning")
        sizes.append(measure())
        time.sleep(max(next_wave - time.monotonic(), 0))
    target.wait_for(WAVES * JOBS_PER_WAVE)
    return sizes


def test_a_sqlite_file_and_its_log_level_off(sqlite_database, target):
    def measure():
        return [Path(sqlite_database + suffix).stat().st_size for suffix in ("", "-wal")]

    with Server(sqlite_database, "--keep-days", 0) as server:
        files, logs = zip(*sizes_under_load(server, target, measure), strict=True)
    assert max(files) < WRITTEN / 5
    assert max(logs) < 80 * MB < WRITTEN


def test_a_postgresql_database_levels_off(target):
    # Autovacuum is sped up as the retention is.
    with Postgres(autovacuum_naptime=1, autovacuum_vacuum_cost_delay=0) as postgres:

        def measure():
            with connect(postgres.url()) as db, db.reading():
                return db.value("SELECT pg_database_size(current_database())")

        with Server(postgres.url(), "--keep-days", 0) as server:
            sizes = sizes_under_load(server, target, measure)
    assert max(sizes) - sizes[0] < WRITTEN / 2


def test_only_what_is_finished_and_old_goes_and_it_leaves_no_rows(database, target):
    with Server(database, "--keep-days", SECOND) as server:
        api = server.api()
        waiting = api.add(target.url(), "2100-01-01", tags="a")
        dead = api.wait_for(api.add(target.script("/dead", 404), tags="a"), "dead")["id"]
        before = row_counts(database)

        items = [{"url": target.url(), "customKey": str(n), "tags": [f"t{n}"]} for n in range(450)]
        api.bulk(upserts=items)
        api.cancel(api.add(target.url(), "cron(@yearly)"))
        api.add(target.url(), "2000-01-01")
        target.wait_for(451)

        def back_to_before():
            counts = row_counts(database)
            assert counts["gates"] <= 1  # The origin's capacity is remembered for a while.
            assert counts | {"tallies": 0, "gates": 0} == before | {"tallies": 0, "gates": 0}
            return True

        eventually(back_to_before)
        assert {job["id"] for job in api.jobs()} == {waiting, dead}
        assert api.read("/stats")["jobs"]["completed"] == 0
