"""The janitor: retention through the writer, and the database's own housework beside it."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from duecall.engine.dispatcher import Dispatcher
from duecall.errors import Unavailable
from duecall.store.commands import PRUNED_AT_ONCE, Answer, Call, Prune
from duecall.store.drivers import connect
from duecall.store.tables import projects

_PAUSE_SECONDS = 0.002
_PROJECTS_AT_ONCE = 16


class Janitor:
    """Goes round the projects, one small batch at a time, until none has anything left to prune.

    The first round is made at once, which is also how a new node reaches projects that are idle.
    """

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher, settings = dispatcher, dispatcher.settings
        kept_seconds = min(settings.keep_days, settings.keep_dead_days) * 86_400
        self._period = min(max(kept_seconds / 10, 0.5), 60)
        self._round: deque[int] = deque()
        self._unanswered, self._asked_at = 0, 0.0
        self.next_at = time.monotonic()
        """When to ask for the next batch, on `time.monotonic`."""

    def tick(self) -> None:
        """Asks for the next batch, if it is time to."""
        dispatcher, now = self._dispatcher, time.monotonic()
        if now < self.next_at:
            return
        if not self._round:
            dispatcher.commits.settle(wait=True)
            with suppress(Unavailable), dispatcher.db.reading():
                self._round.extend(projects.ids(dispatcher.db))
        count = min(len(self._round), _PROJECTS_AT_ONCE)
        self._unanswered, self._asked_at = count, now
        self.next_at = math.inf if count else now + self._period
        calls = [Call(self._round.popleft(), Prune(PRUNED_AT_ONCE // count)) for _ in range(count)]
        dispatcher.note_calls(calls, self._hear)

    def _hear(self, project_id: int, answers: list[Answer]) -> None:
        """Takes one project's answer. After the last, it pauses for as long as the batch took."""
        ((status, more),) = answers
        if status == 200 and msgspec.msgpack.decode(more):
            self._round.append(project_id)
        self._unanswered -= 1
        if not self._unanswered:
            now = time.monotonic()
            rest = max(now - self._asked_at, _PAUSE_SECONDS) if self._round else self._period
            self.next_at = now + rest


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
