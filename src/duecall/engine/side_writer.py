"""Writes what takes long on a thread and a connection of its own, while other projects go on.

That is a heavy call, or the work of a project whose lock another node's heavy call holds.
"""

import socket
import time
from collections import deque
from concurrent import futures
from dataclasses import dataclass
from random import Random

from duecall.clock import Clock
from duecall.engine.batch import Batch
from duecall.errors import Unavailable
from duecall.settings import Settings
from duecall.store.drivers.base import Commit, Database, Locking, Stale
from duecall.store.tables.running import AttemptKey
from duecall.store.writer import Work, Writer


@dataclass(slots=True)
class _ProjectBatch:
    """A batch with the calls and outcomes of one project."""

    project_id: int
    batch: Batch
    locking: Locking


class SideWriter:
    """Writes batches one at a time, in order. It turns readable when `take_ended` has one."""

    def __init__(self, db: Database, settings: Settings, clock: Clock) -> None:
        self._db = db.side_connection()
        self._writer = Writer(self._db, settings, clock, Random())
        self._thread = futures.ThreadPoolExecutor(1, "side writer")
        self._queue: deque[_ProjectBatch] = deque()
        self._writing: futures.Future[None] | None = None
        """The writing of the first batch in the queue."""
        self._wake_reader, self._wake_writer = socket.socketpair()

    def fileno(self) -> int:
        return self._wake_reader.fileno()

    def project_ids(self) -> set[int]:
        """Returns the projects that are set aside here. No other batch may hold work of theirs."""
        return {queued.project_id for queued in self._queue}

    def has_heavy_call(self) -> bool:
        return any(queued.locking == "heavy" for queued in self._queue)

    def attempts(self) -> set[AttemptKey]:
        """Returns the attempts whose outcomes it has yet to record."""
        return {(q.project_id, ended.attempt.id) for q in self._queue for ended in q.batch.ended}

    def seconds_on_this_batch(self) -> float:
        return time.perf_counter() - self._queue[0].batch.began if self._writing else 0

    def add(self, project_id: int, batch: Batch, locking: Locking) -> None:
        """Queues a project's batch for `start_next`. No other may be under way with its work."""
        self._queue.append(_ProjectBatch(project_id, batch, locking))

    def start_next(self) -> None:
        """Starts to write the first batch, unless it is doing so."""
        if self._queue and not self._writing:
            self._queue[0].batch.began = time.perf_counter()
            self._writing = self._thread.submit(self._write, self._queue[0])
            self._writing.add_done_callback(lambda _: self._wake_writer.send(b"!"))

    def take_ended(self, *, wait: bool) -> tuple[int, Batch] | None:
        """Returns the first project and its batch, once the commit has ended, well or not."""
        if not self._writing or not futures.wait([self._writing], None if wait else 0).done:
            return None
        self._wake_reader.recv(1)
        queued, self._writing = self._queue.popleft(), None
        return queued.project_id, queued.batch

    def close(self) -> None:
        self._thread.shutdown()
        for part in (self._db, self._wake_reader, self._wake_writer):
            part.close()

    def _write(self, queued: _ProjectBatch) -> None:
        batch = queued.batch
        work = Work(batch.ended, [call for group in batch.groups for call in group.calls])
        try:
            self._connect()
            batch.done, batch.commit = self._writer.write({queued.project_id: work}, queued.locking)
            self._db.receive_commits(wait=True)
        except Exception as error:
            batch.commit = Commit(ended=True, error=error)
        self._writer.ledgers.forget([queued.project_id])  # The main writer changes it next.

    def _connect(self) -> None:
        """Raises `Stale` if the database has no connection to spare, so the main writer does it."""
        try:
            with self._db.reading():
                pass
        except Unavailable as error:
            raise Stale from error
