"""The memory and CPU time of a tree of processes."""

import ctypes
import threading
import time
from contextlib import contextmanager, suppress

import psutil

_libc = ctypes.CDLL(None)


class Usage:
    def __init__(self, pids):
        self._roots = [psutil.Process(pid) for pid in pids]

    def _each(self, measure):
        values = {}
        for root in self._roots:
            for process in (root, *root.children(recursive=True)):
                with suppress(psutil.NoSuchProcess, OSError):
                    values[process.pid] = measure(process)
        return values

    def pss_mb(self):
        """PSS shares a page out among the processes that map it, where RSS counts it for each."""
        return sum(self._each(lambda process: process.memory_full_info().pss).values()) / 2**20

    def cpu_meter(self):
        """A function that gives the CPU seconds used from now on."""
        before = self._each(_cpu_seconds)
        return lambda: sum(s - before.get(pid, 0) for pid, s in self._each(_cpu_seconds).items())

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


def _cpu_seconds(process):
    """psutil counts in steps of 10 ms, which is too coarse for an idle server."""
    clock = ctypes.c_int()
    if _libc.clock_getcpuclockid(process.pid, ctypes.byref(clock)):
        raise psutil.NoSuchProcess(process.pid)
    return time.clock_gettime(clock.value)
