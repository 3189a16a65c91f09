from duecall.shapes.policies import RateLimit, TagPolicyPatch
from duecall.shapes.queries import CancelMatching, JobFilter
from duecall.store import commands as c
from duecall.store.reads.stats import totals
from duecall.store.tables import tallies
from tests.store.consistency import check_tables, read_tables
from tests.store.rig import REFUSED, Rig

DAY_MS = 86_400_000


def prune(rig, after_ms):
    rig.clock.ms += after_ms
    while rig.do(c.Prune()):
        check_tables(read_tables(rig.db, rig.project_id))
    tables = read_tables(rig.db, rig.project_id)
    check_tables(tables)
    return tables


def tables_in_use(rig):
    with rig.db.reading():
        owned = [table for table, columns in rig.db.tables().items() if "project_id" in columns]
        sql = "SELECT count(*) FROM {} WHERE project_id = ?"
        return {table for table in owned if rig.db.value(sql.format(table), rig.project_id)}


def test_jobs_are_kept_30_days_dead_letters_90_and_waiting_jobs_for_good(rig):
    completed, dead = rig.schedule(), rig.schedule()
    rig.end(200, rig.sent[:1])
    rig.end(404)
    waiting = rig.schedule(scheduled_at="now | add 1 year")

    def kept(after_ms):
        return sorted(job.id for job in prune(rig, after_ms).jobs)

    assert kept(30 * DAY_MS - 1) == [completed, dead, waiting]
    assert kept(1) == kept(60 * DAY_MS - 1) == [dead, waiting]
    assert kept(1) == [waiting]


def fill_every_table(rig):
    rig.do(c.SetHold(60))
    rig.do(c.PatchTagPolicy("paced", TagPolicyPatch(rate_limit=RateLimit(1, 1))))
    rig.schedule(tags=["paced"])
    rig.end(REFUSED)
    for ending in (200, 404):
        rig.do(c.ApplyBulk([rig.draft(tags=["a", f"t:{n}"]) for n in range(120)], [], [], False))
        rig.settle()
        rig.drain(ending)
    rig.schedule(scheduled_at="cron(@daily)", custom_key="daily", tags=["a"])
    rig.do(c.Cancel(c.Named("daily", 0)))
    skipped = c.Schedule(rig.draft(scheduled_at="now | add -1h", tags=["a"]), None)
    rig.node.step([c.Call(rig.project_id, skipped, "idempotency key")])
    rig.do(c.StartCancel(CancelMatching(filter=JobFilter(status="retrying")), 1))


def test_in_the_end_only_settings_and_totals_are_left(rig):
    neighbour = Rig(rig.node, "neighbour")
    fill_every_table(neighbour)
    fill_every_table(rig)
    rig.settle(60_000)
    untouched = read_tables(rig.db, neighbour.project_id)
    assert tables_in_use(rig) >= {
        "first_replies",
        "sweeps",
        "gates",
        "generators",
        "execution_tags",
    }

    tables = prune(rig, 91 * DAY_MS)

    assert tables_in_use(rig) == {"api_keys", "tag_policies", "tallies"}
    assert {row.bucket for row in tables.tallies} == {0}
    with rig.ledger() as ledger:
        outcomes = totals(ledger, tallies.OUTCOME)
    assert outcomes == {"succeeded": 120, "http_error": 120, "connection_refused": 1}
    assert read_tables(rig.db, neighbour.project_id) == untouched


def test_a_declared_job_that_fired_stays_fired_once_it_is_pruned(rig):
    def declare():
        (result,) = rig.do(c.DeclareScope("main", [rig.draft(custom_key="once")], False))
        return result.operation

    assert declare() == "created"
    rig.end(200)
    assert prune(rig, 31 * DAY_MS).jobs == []
    assert (declare(), len(rig.sent)) == ("unchanged", 1)
