"""The index of generators by tag, across an upgrade and retention."""

from importlib import import_module

from duecall.domain.units import DAY_MS
from duecall.store import commands as c

RULE = "cron(0 0 * * *)"


def indexed(db):
    with db.reading():
        return sorted(db.rows("SELECT id, tag, status FROM generator_tags"))


def test_the_migration_indexes_the_generators_that_exist(rig, db):
    drafts = [rig.draft(scheduled_at=RULE, tags=("a", "b")[: n % 3]) for n in range(1100)]
    made = rig.do(c.ApplyBulk(drafts, [], [], dry_run=False))
    rig.do(c.Cancel(c.Named(None, made[1].id)))
    expected = indexed(db)
    with db.writing():
        db.rows("UPDATE generators SET definition = ? WHERE id = ?", b"\xc1", made[0].id)
        db.rows("DELETE FROM generator_tags")
        import_module("duecall.store.migrations.0007_fill_generator_tags").upgrade(db)
    assert (len(expected), indexed(db)) == (1099, expected)


def test_retention_removes_a_generators_tags_with_it(rig, db):
    gone, kept = (rig.schedule(scheduled_at=RULE, tags=("a",)) for _ in range(2))
    rig.do(c.Cancel(c.Named(None, gone)))
    rig.clock.ms += 1000 * DAY_MS
    rig.do(c.Prune())
    assert indexed(db) == [(kept, "a", "active")]
