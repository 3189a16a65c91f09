"""Starting the job queues that duecall is compared with, each behind its `/schedule` adapter."""

import os
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from bench.rig import Node
from bench.usage import Usage
from tests.harness import Api, eventually, free_port

_ADAPTERS = Path(__file__).with_name("adapters")
_PYTHON = Path(__file__).parents[1] / ".venv-peers/bin/python"  # scripts/bench makes it.
_KEY = "bench-key"


@contextmanager
def bullmq(rig):
    with _redis(rig) as (url, redis), _adapter(rig, ["node", "bullmq.js"], url, redis) as node:
        yield node


def graphile_worker(rig, delay_ms=0):
    return _on_postgres(rig, ["node", "graphile.js"], delay_ms)


def pgqueuer(rig):
    return _on_postgres(rig, [_PYTHON, "pgqueuer_peer.py"], delay_ms=0)


@contextmanager
def celery(rig):
    command = [_PYTHON, "-m", "celery", "--app=celery_peer", "worker", "--concurrency=2"]
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    with (
        _redis(rig) as (url, redis),
        _running([*command, *quiet], DATABASE_URL=url, C_FORCE_ROOT="1") as worker,
        _adapter(rig, [_PYTHON, "celery_peer.py"], url, redis, worker) as node,
    ):
        yield node


@contextmanager
def _on_postgres(rig, command, delay_ms):
    with (
        rig.database("postgresql") as database,
        rig.route_to(database, delay_ms) as url,
        _adapter(rig, command, url, rig.postgres.process) as node,
    ):
        yield node


@contextmanager
def _redis(rig):
    """Runs a Redis that syncs before it answers, and yields its URL and its process."""
    port = free_port()
    with rig.folder() as folder:
        options = ["--bind", "127.0.0.1", "--port", str(port), "--dir", folder, "--save", ""]
        options += ["--appendonly", "yes", "--appendfsync", "always"]
        options += ["--hz", "500"]  # At the default of 10, it wakes BullMQ up to 100 ms late.
        with _running(["redis-server", *options], port) as process:
            yield f"redis://127.0.0.1:{port}", process


@contextmanager
def _adapter(rig, command, database_url, *other_processes):
    """Runs an adapter, and yields it as a `Node` whose usage covers the other processes too."""
    port = free_port()
    with (
        rig.sink() as sink,
        _running(command, port, PORT=str(port), API_KEY=_KEY, DATABASE_URL=database_url) as adapter,
        Api(f"http://127.0.0.1:{port}", _KEY) as api,
    ):
        yield Node(api, Usage([process.pid for process in (adapter, *other_processes)]), sink)


@contextmanager
def _running(command, port=None, **env):
    """Runs a command in the adapters' folder, and yields its process once it listens on `port`."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            command, cwd=_ADAPTERS, env=os.environ | env, stdout=log, stderr=log, process_group=0
        )
        try:
            if port:
                eventually(lambda: process.poll() is not None or _listens(port), command[0])
            if process.poll() is not None:
                log.seek(0)
                raise RuntimeError(f"{command} did not start:\n{log.read()}")
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _listens(port):
    with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False
