"""Ending a server that takes too much memory or time, so that a workload cannot run away."""

import threading
import time
from contextlib import contextmanager, suppress

import psutil

from tests.harness.processes import kill_all

MOST_BYTES = 3 << 30


@contextmanager
def limited(processes, most_seconds=None, most_bytes=MOST_BYTES):
    """Kills the processes if they pass either limit, and then raises when the block ends."""
    began, over, passed = time.monotonic(), threading.Event(), []

    def watch():
        while not passed and not over.wait(0.1):
            if _resident_bytes(processes) > most_bytes:
                passed.append(f"{most_bytes >> 20:,} MB")
            elif most_seconds and time.monotonic() - began > most_seconds:
                passed.append(f"{most_seconds} s")
        if passed:
            kill_all(processes)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()
        if passed:
            raise RuntimeError(f"The server was killed, because it took more than {passed[0]}")


def _resident_bytes(processes):
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total
