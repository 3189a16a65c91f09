"""Nodes that die, freeze or lose their connection."""

from concurrent.futures import ThreadPoolExecutor

from tests.chaos.proxy import Proxy
from tests.harness import Reply, eventually, ok, refusal
from tests.harness.postgres import connect_to_tables


def codes(api, job_id):
    return [one["errorCode"] or one["httpStatus"] for one in api.attempts(job_id)]


def taken(api, url, **options):
    """Repeats a call that gets a 503, as a caller should. Returns the job's id."""
    return eventually(lambda: api.add(url, idempotency_key=url, **options))


def test_another_node_finishes_what_a_dead_one_began(start_node, target):
    doomed = start_node()
    api = doomed.api()
    api.set_tag_policy("a", maxConcurrency=1)
    running = api.add(target.script("/running", Reply(hang=True), 200), tags="a")
    once = api.add(target.script("/once", Reply(hang=True)), retry_max_attempts=1)
    behind = api.add(target.url("/behind"), tags="a")
    target.wait_for(2)
    api = start_node().api(api.key)

    doomed.kill()

    api.wait_for(running, "completed")
    api.wait_for(behind, "completed")
    api.wait_for(once, "dead")
    assert codes(api, running) == ["ERR_INTERRUPTED", 200]
    assert codes(api, once) == ["ERR_INTERRUPTED"]
    assert len(target.requests()) == 4


def test_an_attempt_much_longer_than_the_rescue_time_is_left_alone(start_node, target):
    api = start_node().api()
    job_id = api.add(target.script("/", Reply(delay=8)))
    target.first()
    start_node().api(api.key).wait_for(job_id, "completed")
    assert codes(api, job_id) == [200]


def test_a_node_that_wakes_cannot_overwrite_a_newer_attempt(start_node, target):
    sleeper = start_node()
    job_id = sleeper.api().add(target.script("/", Reply(404, delay=1), Reply(hang=True)))
    target.first()
    sleeper.freeze()
    api = start_node().api(sleeper.api_key)
    target.wait_for(2)

    sleeper.thaw()
    assert sleeper.stop() == 0  # By now it has tried to record the 404.

    assert api.job(job_id)["status"] == "running"
    target.release()
    api.wait_for(job_id, "completed")
    assert codes(api, job_id) == ["ERR_INTERRUPTED", 200]


def test_a_node_that_wakes_drops_what_it_had_claimed_and_carries_on(start_node, target):
    sleeper = start_node()
    own = sleeper.api()
    sleeper.freeze(sleeper.sender())
    job_id = own.wait_for(own.add(target.url("/stale")), "running")["id"]
    sleeper.freeze()
    rescuer = start_node()
    rescuer.api(own.key).wait_for(job_id, "completed")
    rescuer.stop()

    sleeper.thaw()

    own.wait_for(taken(own, target.url("/fresh")), "completed")
    assert [request.path for request in target.requests()] == ["/stale", "/fresh"]


def test_a_node_frozen_with_a_projects_lock_loses_it(start_node, postgres_database, sql, target):
    sleeper = start_node()
    api = start_node().api(sleeper.api_key)
    for caller in (api, sleeper.api()):  # A node's first pruning comes before any call.
        caller.set_tag_policy("a", maxConcurrency=1)
    blocked = """
        SELECT 1 FROM pg_stat_activity WHERE datname = current_database()
          AND wait_event = 'relation' AND query LIKE '%fingerprint%'
    """
    with ThreadPoolExecutor(1) as pool:
        # Looking up the idempotency key stops the node in the middle of its transaction.
        with connect_to_tables(postgres_database) as obstacle:
            obstacle.execute("LOCK TABLE first_replies")
            call = pool.submit(sleeper.api().try_schedule, target.url(), idempotency_key="undone")
            eventually(lambda: sql.execute(blocked).fetchone())
            sleeper.freeze()
        try:
            api.wait_for(taken(api, target.url("/meanwhile")), "completed")
        finally:
            sleeper.thaw()
        refusal(call.result(), 503)
    assert [job["url"] for job in api.jobs()] == [target.url("/meanwhile")]


def test_a_commit_whose_reply_is_lost_neither_strands_nor_repeats_a_job(
    start_node, postgres, postgres_database, sql, target
):
    with Proxy(postgres.port) as proxy:
        api = start_node(database=proxy.before(postgres_database)).api()
        proxy.cut_when = lambda: sql.execute("SELECT 1 FROM running").fetchone()

        # The transaction that stores the job claims it too.
        refusal(api.try_schedule(target.url(), idempotency_key=target.url()), 503)
        proxy.mend()

        [job] = eventually(api.jobs)
        assert taken(api, target.url()) == job["id"]
        api.wait_for(job["id"], "completed")
        assert codes(api, job["id"]) == [200]
        assert len(target.requests()) == 1


def test_a_node_that_is_cut_off_is_relieved_and_comes_back(
    start_node, postgres, postgres_database, target
):
    with Proxy(postgres.port) as proxy:
        own = start_node(database=proxy.before(postgres_database)).api()
        job_id = own.add(target.script("/", Reply(404, hang=True), 200))
        target.first()
        api = start_node().api(own.key)

        proxy.cut()
        target.release()
        api.wait_for(job_id, "completed")
        refusal(own.get("/readyz"), 503)

        proxy.mend()
        eventually(lambda: ok(own.get("/readyz")))
        own.wait_for(taken(own, target.url("/next")), "completed")
        assert codes(own, job_id) == ["ERR_INTERRUPTED", 200]
