"""Nodes that join a database: together, too old, or through a pooler."""

import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from duecall.store import open_database
from duecall.store.migrations import scripts
from tests.harness import at_once, eventually, free_port, from_now, run_duecall
from tests.harness.postgres import unprivileged


def test_nodes_that_start_together_migrate_once_and_make_one_project(start_node, sql, target):
    nodes = at_once(4, lambda _: start_node())

    versions = sql.execute("SELECT version FROM duecall_format ORDER BY 1").fetchall()
    assert versions == [(n + 1,) for n in range(len(scripts()))]
    [key] = [node.api_key for node in nodes if node.api_key]
    for node in nodes:
        api = node.api(key)
        api.wait_for(api.add(target.url()), "completed")


def test_a_newer_database_is_refused(database):
    with open_database(database) as db, db.writing():
        db.rows("INSERT INTO duecall_format (version) VALUES (999)")

    result = run_duecall("serve", "--database", database, "--port", 0)

    assert result.returncode == 1
    assert "format 999, which is newer" in result.stderr
    assert "Upgrade duecall" in result.stderr


@contextmanager
def pgbouncer(postgres, mode, pool_size=None):
    """Yields its port. In transaction mode it has fewer connections than the nodes open."""
    port = free_port()
    settings = postgres.folder / f"pgbouncer-{port}.ini"
    settings.write_text(f"""
[databases]
* = host=127.0.0.1 port={postgres.port} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = {mode}
default_pool_size = {pool_size or (3 if mode == "transaction" else 30)}
server_round_robin = 1
""")

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
    with subprocess.Popen([program, "--quiet", settings], **unprivileged()) as process:
        try:
            eventually(listens, "PgBouncer")
            yield port
        finally:
            process.kill()


@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_a_cluster_works_through_pgbouncer(start_node, postgres, postgres_database, target, mode):
    with pgbouncer(postgres, mode) as port:
        pooled = postgres_database.replace(f":{postgres.port}/", f":{port}/")
        nodes = [start_node("--rescue-seconds", 10, database=pooled) for _ in range(2)]
        apis = [node.api(nodes[0].api_key) for node in nodes]

        def call(n):
            api = apis[n % 2]
            api.bulk(upserts=[{"url": target.url(), "scheduledAt": from_now(0.2)}] * 20)
            api.add(target.url(), "2100-01-01", custom_key="k")
            return api.executions()

        at_once(10, call)

        eventually(lambda: apis[0].read("/stats")["jobs"]["completed"] == 200)
        assert len(target.requests()) == 200
        assert len(apis[1].jobs(customKey="k")) == 1
        assert not any("Traceback" in node.stderr for node in nodes)
