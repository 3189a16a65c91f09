"""A server that runs for long keeps its size, and says so when it cannot work."""

from tests.harness import Postgres, Reply, Server, eventually, ok, refusal

SECOND = 1 / 86_400


def test_finished_jobs_go_and_unfinished_ones_and_dead_letters_stay(database, target):
    with Server(database, "--keep-days", SECOND) as server:
        api, url, failing = server.api(), target.url(), target.script("/failing", 500)
        kept = [
            api.wait_for(api.add(failing), "dead"),
            api.wait_for(api.add(failing, retry_initial_delay=3600), "retrying"),
            api.job(api.add(url, "2100-01-01")),
        ]
        cancelled = api.add(url, "2100-01-01")
        ok(api.cancel(cancelled))
        generator_id = api.add(target.url("/tick"), "cron(* * * * * *)")
        ticked = target.first("/tick").header("duecall-trigger-id")

        eventually(lambda: api.jobs(id=ticked) == api.jobs(id=cancelled) == [], "the janitor")

        assert api.executions(jobId=ticked) == []
        assert [api.job(job["id"]) for job in kept] == kept
        assert len(api.executions(deadLetterOnly=True)) == 1
        assert api.generator(generator_id)["status"] == "active"


def test_a_huge_reply_does_not_grow_the_server(sqlite_database, target):
    def memory():
        return sum(process.memory_info().rss for process in server.processes())

    body = b"x" * 100_000_000
    with Server(sqlite_database) as server:
        api = server.api()
        api.wait_for(api.add(target.url()), "completed")
        before = memory()
        # One byte is never sent, so the attempt is still open when it is measured.
        api.add(target.script("/huge", Reply(headers={"Content-Length": len(body) + 1}, body=body)))
        eventually(lambda: target.answered == 2, "the reply to be read")
        assert memory() - before < len(body) / 4


def test_while_the_database_is_down_it_is_alive_and_not_ready(target):
    with Postgres() as postgres, Server(postgres.url()) as server:
        api = server.api()
        job_id = api.add(target.url(), "2100-01-01")
        postgres.stop()

        for response in (api.try_schedule(target.url()), api.get("/jobs")):
            refusal(response, 503)
            assert int(response.headers["Retry-After"]) > 0
        eventually(lambda: api.get("/readyz").status_code == 503)
        assert api.get("/healthz").status_code == 200

        postgres.start()
        eventually(lambda: api.get("/readyz").status_code == 200)
        eventually(lambda: api.add(target.url(), trigger_id=job_id))
        api.wait_for(job_id, "completed")
        assert len(target.requests()) == 1
