"""What a server has acknowledged survives a power cut.

Killing a process loses nothing that it wrote, so these tests also lose what was not yet synced.
"""

import subprocess
from pathlib import Path

import psutil
import pytest

from tests.harness import Postgres, Server, eventually

URL, LATER = "http://127.0.0.1/", "2100-01-01"


@pytest.fixture
def on_sqlite(tmp_path):
    """A server, and a function that kills it and leaves each file as it was at its last sync."""
    library, folder = tmp_path / "synced_copy.so", tmp_path / "data"
    source = Path(__file__).with_name("synced_copy.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, source], check=True)
    folder.mkdir()

    def cut_power():
        server.kill()
        (folder / "duecall.db-shm").unlink()
        for name in ("duecall.db", "duecall.db-wal"):
            synced = folder / f"{name}.synced"
            (folder / name).write_bytes(synced.read_bytes() if synced.exists() else b"")

    with Server(folder / "duecall.db", env={"LD_PRELOAD": str(library)}) as server:
        yield server, cut_power


@pytest.fixture
def on_postgresql():
    """A server, and a function that crashes it and its PostgreSQL.

    That PostgreSQL does not wait for commits unless it is told to. Its log writer is frozen, so
    a commit that did not wait is only in memory.
    """
    settings = {"synchronous_commit": "off", "autovacuum": "off", "bgwriter_lru_maxpages": 0}
    with Postgres(**settings) as postgres, Server(postgres.url()) as server:

        def log_writers():
            children = psutil.Process(postgres.process.pid).children()
            return [child for child in children if "walwriter" in " ".join(child.cmdline())]

        def cut_power():
            server.kill()
            postgres.crash()
            postgres.start()

        postgres.execute("CHECKPOINT")
        eventually(log_writers, "the log writer")[0].suspend()
        try:
            yield server, cut_power
        finally:
            for writer in log_writers():
                writer.resume()


@pytest.fixture
def machine(request, database_kind):
    return request.getfixturevalue(f"on_{database_kind}")


def test_what_was_acknowledged_survives_a_power_cut(machine):
    server, cut_power = machine
    with server.new_project("durable") as api:
        cancelled = api.add(URL, LATER)
        kept = api.add(URL, LATER)
        assert api.cancel(cancelled).is_success

        cut_power()
        server.start()

        statuses = {job["id"]: job["status"] for job in api.jobs()}
    assert statuses == {kept: "registered", cancelled: "cancelled"}
