"""The janitor: retention through the writer, and the database's own housework beside it."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from duecall.errors import Unavailable
from duecall.settings import Settings
from duecall.store.commands import Answer, Call, Prune
from duecall.store.drivers import connect
from duecall.store.drivers.base import Database
from duecall.store.tables import projects

_PAUSE_SECONDS = 0.002


class Janitor:
    """Goes round the projects, one small batch at a time, until none has anything left to prune."""

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        kept_seconds = min(settings.keep_days, settings.keep_dead_days) * 86_400
        self._period = min(max(kept_seconds / 10, 0.5), 60)
        self._round: deque[int] = deque()
        self.next_at = time.monotonic() + self._period
        """On `time.monotonic`."""

    def call(self) -> Call | None:
        """If it is time for a batch. Hand the reply to `hear`."""
        if time.monotonic() < self.next_at:
            return None
        self.next_at = time.monotonic() + self._period
        if not self._round:
            with suppress(Unavailable), self._db.reading():
                self._round.extend(projects.ids(self._db))
        return Call(self._round[0], Prune()) if self._round else None

    def hear(self, reply: Answer) -> None:
        status, more = reply
        project_id = self._round.popleft()
        if status == 200 and msgspec.msgpack.decode(more):
            self._round.append(project_id)
        if self._round:
            self.next_at = time.monotonic() + _PAUSE_SECONDS


@contextmanager
def upkeep(location: str) -> Iterator[None]:
    """Runs the driver's housework, on a thread and a connection of its own."""
    stopping = threading.Event()

    def work() -> None:
        with connect(location) as db:
            pause = 1.0
            while not stopping.wait(pause):
                with suppress(Unavailable):  # The writer reports an outage.
                    pause = db.upkeep()

    thread = threading.Thread(target=work, name="upkeep", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(5)
