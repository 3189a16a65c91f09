"""While the database is down or full, calls get 503. Afterwards everything resumes by itself."""

import os
import time

import pytest

from tests.chaos.disk import Disk
from tests.chaos.parts import QUICK_RESCUE, FragilePostgres, Node
from tests.harness import Reply, eventually, from_now, instant, ok, refusal

LATER = "2100-01-01"


def assert_unavailable(api, target, body=None):
    """It stays that way over several heartbeats, whose small writes may well get through."""
    eventually(lambda: api.get("/readyz").status_code == 503, "/readyz to fail")
    until = time.monotonic() + 1.5
    while time.monotonic() < until:
        refusal(api.get("/readyz"), 503)
        time.sleep(0.05)
    response = api.try_schedule(target.url("/refused"), LATER, body=body)
    assert "database" in refusal(response, 503)
    assert int(response.headers["retry-after"]) > 0
    ok(api.get("/healthz"))


def assert_resumes(node, api, target, in_flight):
    eventually(lambda: ok(api.get("/readyz")), "/readyz to pass")
    api.wait_for(in_flight, "completed")
    assert [one["responseBody"] for one in api.attempts(in_flight)] == ["kept"]
    assert len(target.requests("/in-flight")) == 1
    api.wait_for(api.add(target.url("/after")), "completed")
    assert node.process.poll() is None
    assert "Traceback" not in node.stderr


def start_an_attempt(api, target):
    job_id = api.add(target.script("/in-flight", Reply(hang=True, body=b"kept")))
    target.first("/in-flight")
    api.add(target.url(), LATER)  # This commit takes the claim to the disk with it.
    return job_id


@pytest.mark.parametrize("how", ["stop", "crash"])
def test_postgresql_goes_away_and_comes_back(target, how):
    with (
        Disk() as disk,
        FragilePostgres(disk) as postgres,
        Node(postgres.url(), *QUICK_RESCUE) as node,
    ):
        api = node.api()
        in_flight = start_an_attempt(api, target)
        due_meanwhile = api.add(target.url("/meanwhile"), due := from_now(1.5))

        getattr(postgres, how)()
        target.release()
        assert_unavailable(api, target)
        refusal(api.get("/jobs"), 503)
        postgres.start()

        assert_resumes(node, api, target, in_flight)
        api.wait_for(due_meanwhile, "completed")
        assert target.first("/meanwhile").arrived_at >= instant(due)


@pytest.fixture(params=["tmpfs where it can be mounted", "file size limit"])
def disk(request):
    with Disk(mount=request.param != "file size limit") as disk:
        yield disk


def run_full(node, target, disk, writer, revive=lambda: None):
    api, acknowledged = node.api(), []
    in_flight = start_an_attempt(api, target)

    disk.fill([writer])
    # Room that the files already have takes a while to run out. Random bytes do not compress.
    for size in (500_000, 5000):
        while (response := api.try_schedule(target.url(), LATER, body=os.urandom(size))).is_success:
            acknowledged.append(response.json()["triggerId"])
        refusal(response, 503)
    target.release()
    assert_unavailable(api, target, os.urandom(500_000))
    disk.free()
    revive()

    assert_resumes(node, api, target, in_flight)
    assert {job["id"] for job in api.jobs(limit=1000)} >= set(acknowledged)


def test_the_disk_of_sqlite_runs_full(target, disk):
    with Node(disk.folder / "duecall.db", *QUICK_RESCUE) as node:
        run_full(node, target, disk, node.processes()[0])


def test_the_disk_of_postgresql_runs_full(target, disk):
    with FragilePostgres(disk) as postgres, Node(postgres.url(), *QUICK_RESCUE) as node:
        run_full(node, target, disk, postgres.processes()[0], postgres.revive)
