"""The comparison and the workloads of costly work, at a tiny size, and the limits around them."""

import subprocess
import sys

import psutil
import pytest

from bench.limits import limited
from bench.rig import Rig
from bench.workloads import WORKLOADS, comparison

NO_FAULTS = {"lost": 0, "duplicates": 0, "early": 0}


@pytest.fixture(scope="module")
def measure():
    with Rig("sqlite", scale=0.001) as rig:
        yield lambda name: dict(WORKLOADS[name](rig))


def test_huge_bodies_all_arrive_beside_the_jobs_of_another_project(measure):
    figures = measure("huge-bodies")
    assert figures["sending"].items() >= {"fired": 10, **NO_FAULTS}.items()
    assert figures["sending"]["pss_peak_mb"] > 0
    assert figures["another project meanwhile"].items() >= {"errors": 0, **NO_FAULTS}.items()


def test_recurring_bodies_reports_what_was_sent_and_written(measure):
    figures = measure("recurring-bodies")["in 1 s"]
    assert figures["fired"] > 0
    assert "written_mb" in figures  # It is 0 where TMPDIR is in memory.


@pytest.mark.parametrize("limit", [{"most_bytes": 1 << 20}, {"most_seconds": 0.1}])
def test_a_server_that_passes_a_limit_is_killed(limit):
    with (
        subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process,
        pytest.raises(RuntimeError, match=r"more than (1 MB|0\.1 s)"),
        limited([psutil.Process(process.pid)], **limit),
    ):
        assert process.wait(30) == -9


def test_rare_rules_are_accepted_as_moves_and_as_upserts(measure):
    figures = measure("rare-rules")
    for name in ("moves of a dry run", "upserts of a dry run", "stored moves", "stored upserts"):
        assert figures[f"as {name}"]["status"] == 200
        assert figures[f"another project beside the {name}"]["fired"] > 0


def test_each_project_has_its_job_sent_from_a_distant_database(measure):
    assert measure("projects")["one job each"].items() >= {"fired": 10, **NO_FAULTS}.items()


def test_lateness_beside_a_snapshot_is_split_into_equal_periods(measure):
    assert [row["fired"] for row in measure("snapshot").values()] == [40, 40, 40, 40, 40, 200]


def test_both_clients_are_timed_on_calls_that_store_their_triggers(measure):
    figures = measure("client")
    for language in ("Python", "TypeScript"):
        assert figures[f"{language}, one call"]["client_ms"] > 0
        assert figures[f"{language}, bulk"].items() >= {"items": 100, "lost": 0}.items()


def test_the_table_has_a_row_for_each_system_and_the_sync_time():
    row = {"acks_per_s": 12345.6, "ack_p99_ms": 5.64, "fires_per_s": 900}
    row |= {"lateness_p99_ms": 2, "idle_pss_mb": 54.2}
    assert comparison.table({"BullMQ": row}, sync_us=2100).splitlines()[2:] == [
        "| BullMQ | 12,346 | 5.6 ms | 900 | 2 ms | 54 MB |",
        "",
        "The disk syncs in 2,100 µs.",
    ]
