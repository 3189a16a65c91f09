"""The one source of the time of day, so that tests can move it and a cluster can share it."""

import mmap
import time


class Clock:
    """The system's clock, until it is told to follow a database's.

    From then on it runs on the monotonic clock plus an offset, so a node whose own time is wrong
    or is stepped still agrees with the others. The offset sits in memory that survives a fork:
    the store's process keeps it fresh for all the others.
    """

    def __init__(self) -> None:
        self._offset = memoryview(mmap.mmap(-1, 8)).cast("d")

    def seconds(self) -> float:
        offset = self._offset[0]
        return time.monotonic() + offset if offset else time.time()

    def now(self) -> int:
        """Unix milliseconds, rounded down."""
        return int(self.seconds() * 1000)

    def follow(self, seconds: float | None) -> None:
        """Take over a reading, if there is one. It is a little old, so this is never ahead."""
        if seconds is not None:
            self._offset[0] = seconds - time.monotonic()
