"""The memory, CPU time and disk writes of a tree of processes."""

import ctypes
import threading
import time
from contextlib import contextmanager, suppress

import psutil

_libc = ctypes.CDLL(None)


class Usage:
    def __init__(self, pids):
        self._roots = [psutil.Process(pid) for pid in pids]

    def without_database(self):
        """Returns the usage of the first tree alone, which is the server's."""
        return Usage([self._roots[0].pid])

    def _each(self, measure):
        values = {}
        for root in self._roots:
            for process in _tree(root):
                with suppress(psutil.NoSuchProcess, OSError):
                    values[process.pid] = measure(process)
        return values

    def pss_mb(self):
        """PSS shares a page out among the processes that map it, where RSS counts it for each."""
        return sum(self._each(lambda process: process.memory_full_info().pss).values()) / 2**20

    def cpu_meter(self):
        """Returns a function that gives the CPU seconds used from now on."""
        return self._meter(_cpu_seconds)

    def write_meter(self):
        """Returns a function that gives the bytes written to the disk from now on."""
        return self._meter(lambda process: process.io_counters().write_bytes)

    def _meter(self, measure):
        before = self._each(measure)
        return lambda: sum(now - before.get(pid, 0) for pid, now in self._each(measure).items())

    def idle(self, seconds):
        used = self.cpu_meter()
        time.sleep(seconds)
        return {"cpu_percent": 100 * used() / seconds, "pss_mb": self.pss_mb()}

    @contextmanager
    def watching_memory(self):
        """Yields figures, whose peak is kept up until the block ends."""
        figures = dict.fromkeys(("pss_before_mb", "pss_peak_mb"), self.pss_mb())
        over = threading.Event()

        def watch():
            while not over.wait(0.25):
                figures["pss_peak_mb"] = max(figures["pss_peak_mb"], self.pss_mb())

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield figures
        finally:
            over.set()
            watcher.join()


def _tree(root):
    try:
        return [root, *root.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def _cpu_seconds(process):
    """psutil counts in steps of 10 ms, which is too coarse for an idle server."""
    clock = ctypes.c_int()
    if _libc.clock_getcpuclockid(process.pid, ctypes.byref(clock)):
        raise psutil.NoSuchProcess(process.pid)
    return time.clock_gettime(clock.value)
