"""Upgrading a cluster while jobs fall due."""

import subprocess
from collections import Counter
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from duecall.store import open_database
from tests.harness import Server, eventually, from_now, instant
from tests.harness.waiting import PATIENCE

RELEASE = "186a100"
"""The commit of version 0.1.0."""


@pytest.fixture
def released_source(tmp_path):
    root = Path(__file__).parents[2]
    archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=root)
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive, check=True)
    return str(tmp_path / "src")


def test_a_new_node_takes_over_from_a_released_one(postgres_database, released_source, target):
    options = (postgres_database, "--rescue-seconds", 2)
    with Server(*options, env={"PYTHONPATH": released_source}) as old:
        upserts = [
            {"url": target.url(f"/{n}"), "scheduledAt": from_now(1 + n / 20)} for n in range(120)
        ]
        old.api().bulk(upserts=upserts)
        old.api().add(target.url("/tick"), "cron(* * * * * *)", run_missed=True)
        target.wait_for(5)
        with Server(*options) as new:
            old.process.wait(PATIENCE)
            api = new.api(old.api_key)
            eventually(lambda: len({r.path for r in target.requests()}) == 121, "every job")
            eventually(lambda: not api.jobs(status="running"), "the rescue")
            ticks = sorted(
                instant(j["scheduledAt"]) for j in api.jobs(limit=1000) if j["generatorId"]
            )

    assert ticks == [ticks[0] + n for n in range(len(ticks))]
    requests = target.requests()
    assert all(r.arrived_at >= instant(r.header("duecall-scheduled-at")) for r in requests)
    attempts = Counter(
        (r.header("duecall-trigger-id"), r.header("duecall-attempt")) for r in requests
    )
    assert set(attempts.values()) == {1}


def test_a_node_that_finds_a_newer_format_writes_no_more_and_exits(database, target):
    with Server(database) as server:
        server.api().add(target.url(), from_now(3600))
        with open_database(database) as db:
            with db.writing():
                db.rows("INSERT INTO duecall_format (version) VALUES (?)", 999)
                db.rows("UPDATE projects SET operator_changes = operator_changes + 1")
            with suppress(httpx.TransportError):
                assert server.api().post("/keys").status_code == 503
                assert server.api().try_schedule(target.url()).status_code == 503
            assert server.process.wait(PATIENCE) != 0
            with db.reading():
                assert db.value("SELECT count(*) FROM jobs") == 1
                assert db.value("SELECT count(*) FROM api_keys") == 1
        assert "format 999" in server.stderr and "Traceback" not in server.stderr
