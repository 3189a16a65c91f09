"""What is erased is in neither SQLite's files nor a dump of PostgreSQL."""

import subprocess
from pathlib import Path

import pytest

from duecall import Client, NotFound, Retry, item
from tests.harness import Reply, Server, eventually, run_duecall
from tests.harness.postgres import _programs

ERASED, KEPT = "wombat", "quokka"


def stored_count(database, word):
    """Returns how often a word is in the bytes of the files, or of a dump."""
    if not database.startswith("postgres"):
        files = [Path(database), Path(f"{database}-wal")]
        return sum(file.read_bytes().count(word.encode()) for file in files)
    dump = subprocess.check_output([_programs() / "pg_dump", database], text=True)
    return dump.count(word) + dump.count(word.encode().hex())


def store_everything(client, target, name):
    """Puts a customer's name wherever a caller can."""

    def one(key, path="/ok", size=1, **options):
        about = {"custom_key": f"{name}-{key}", "tags": [name], "title": name}
        request = {"headers": {"x-name": name}, "body": name.encode() * size}
        return item(target.url(f"{path}?who={name}"), **about, **request, **options)

    later, again = "now | add 1d", Retry(retry_on="non_2xx", initial_delay_seconds=600)
    client.bulk([one(n, size=n % 7 * 300 + 1) for n in range(40)], idempotency_key=name)
    client.bulk([one("dead", "/fail", retry=Retry("none")), one("retrying", "/fail", retry=again)])
    client.bulk([one("called", callback_url=target.url("/callback"))])
    client.bulk([one("edited", size=3000, at=later), one("cron", size=999, at="cron(0 0 1 1 *)")])
    client.bulk([one("edited", at=later), one("cancelled", at=later)])
    client.declare([one("declared"), one("undone", at=later)], scope=f"scope-{name}")
    client.cancel_matching(custom_key=f"{name}-cancelled", rate_per_second=0.5)


def test_nothing_of_an_erased_customer_is_left(database, target):
    target.script("/fail", 500)
    with Server(database) as server, Client(server.url, server.api_key) as client:
        client.set_alerts(target.url("/alerts"))
        client.set_tag_policy("*", max_concurrency=50)
        for name in (ERASED, KEPT):
            store_everything(client, target, name)
        eventually(lambda: len(list(client.executions(tag="#alert"))) == 1, "the alert")
        kept = {job.id for job in client.jobs(tag=KEPT)}
        assert stored_count(database, ERASED) > 100

        environment = {"DUECALL_URL": server.url, "DUECALL_API_KEY": server.api_key}
        printed = run_duecall("erase", "--tag", ERASED, "--yes", env=environment, check=True).stdout
        assert "48 jobs and 1 recurring trigger" in printed
        eventually(lambda: stored_count(database, ERASED) == 0, "the bytes to be gone")
        assert {job.id for job in client.jobs(tag=KEPT)} == kept
        assert "sweep_started" in run_duecall("history", env=environment, check=True).stdout


def test_a_sweep_that_has_ended_keeps_no_key_that_it_passed(database, target):
    listed = [item(target.url(), at="2100-01-01", custom_key=f"{ERASED}-{n}") for n in range(501)]
    with Server(database) as server, Client(server.url, server.api_key) as client:
        client.declare(listed, scope="s")
        for wanted in ({"tag": KEPT}, {"key_prefix": ERASED}):
            client.erase_matching(**wanted)
            eventually(lambda: client.sweeps()[0].status == "finished", "the sweep to finish")
        eventually(lambda: stored_count(database, ERASED) == 0, "the bytes to be gone")


@pytest.mark.parametrize("status", [200, 500])
def test_a_running_job_is_erased_when_its_attempt_ends(api, target, status):
    url = target.script("/slow", Reply(status, hang=True))
    with Client(api.url, api.key) as client:
        job = client.schedule(url, tags=["t"], callback_url=target.url("/callback")).trigger_id
        target.first()
        client.erase(job)
        sweep_id = client.erase_matching(tag="t").sweep_id
        assert (client.job(job).status, client.sweep(sweep_id).status) == ("running", "running")
        target.release()
        eventually(lambda: client.sweep(sweep_id).status == "finished", "the sweep to finish")
        with pytest.raises(NotFound):
            client.job(job)
        assert (list(client.jobs()), list(client.executions())) == ([], [])
        assert len(target.requests()) == 1
