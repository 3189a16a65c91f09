"""A generator's large body is stored once, and goes when nothing uses it."""

from importlib import import_module

from duecall.domain.ids import public_id
from duecall.store import commands as c
from duecall.store.reads.jobs import get_job

EVERY_SECOND = "cron(* * * * * *)"
OLD, NEW = "old " * 50_000, "new " * 50_000
DAY_MS = 86_400_000


def stored_bytes(rig):
    with rig.db.reading():
        tables = ("jobs", "generators", "bodies")
        return sum(n for t in tables for (n,) in rig.db.rows(f"SELECT length(body) FROM {t}"))


def tick(rig, seconds):
    for _ in range(seconds):
        rig.settle(1000)
        rig.end(200)


def test_instances_share_a_body_and_keep_the_one_that_they_were_sent_with(rig):
    rig.schedule(scheduled_at=EVERY_SECOND, custom_key="k", body=OLD)
    tick(rig, 3)
    rig.schedule(scheduled_at=EVERY_SECOND, custom_key="k", body=NEW)
    rig.do(c.ApplyBulk([], [], [(c.Named("k", 0), "cron(*/1 * * * * *)")], dry_run=False))
    tick(rig, 2)
    first = rig.sent[0].job_id
    rig.do(c.RunAgain(first, "replay"))

    assert [attempt.body.decode() for attempt in rig.sent] == [OLD] * 3 + [NEW] * 2 + [OLD]
    assert stored_bytes(rig) == len(OLD) + len(NEW)
    with rig.ledger() as ledger:
        assert get_job(ledger, public_id(rig.project_id, first)).body == OLD


def test_a_body_goes_with_its_last_user(rig):
    rig.schedule(scheduled_at=EVERY_SECOND, custom_key="k", body=OLD)
    rig.schedule(scheduled_at=EVERY_SECOND, custom_key="k", body=NEW)
    assert stored_bytes(rig) == len(NEW)

    tick(rig, 2)
    rig.do(c.Cancel(c.Named("k", 0)))
    rig.clock.ms += 31 * DAY_MS
    rig.do(c.Prune())
    assert stored_bytes(rig) == 0


def test_the_migration_shares_the_bodies_of_generators_that_exist(rig):
    rig.schedule(scheduled_at=EVERY_SECOND, body=OLD)
    with rig.db.writing():
        for table in ("jobs", "generators"):
            rig.db.rows(f"UPDATE {table} SET body = ?, shared_body = NULL", OLD.encode())
        rig.db.rows("DELETE FROM bodies")
        import_module("duecall.store.migrations.0011_share_bodies").upgrade(rig.db)
    tick(rig, 3)
    assert [attempt.body.decode() for attempt in rig.sent] == [OLD] * 3
    assert stored_bytes(rig) == 2 * len(OLD)
