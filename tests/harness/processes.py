"""What the server and PostgreSQL both need: a port, and control of their own process trees."""

import socket
from contextlib import suppress

import psutil

from tests.harness.waiting import eventually


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def family(process):
    """A `Popen` and its descendants as `psutil` processes; none if it has ended."""
    if process is None or process.poll() is not None:
        return []
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def alive(processes):
    """Those of `processes` that still run. A zombie that nobody has reaped does not."""
    running = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                running.append(process)
    return running


def kill_all(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    eventually(lambda: not alive(processes), "killed processes to end")
