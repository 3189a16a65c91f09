"""Writes heavy calls on a thread and a connection of their own, while other projects go on."""

import socket
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from random import Random

from duecall.clock import Clock
from duecall.engine.batch import Batch
from duecall.engine.waiting_calls import CallGroup
from duecall.errors import Unavailable
from duecall.settings import Settings
from duecall.store.drivers.base import Commit, Database, Stale
from duecall.store.writer import Work, Writer


class SideWriter:
    """Writes one call at a time. It turns readable when `take_ended` has that call's batch."""

    def __init__(self, db: Database, settings: Settings, clock: Clock) -> None:
        self._db = db.side_connection()
        self._writer = Writer(self._db, settings, clock, Random())
        self._thread = ThreadPoolExecutor(1, "side writer")
        self._writing: Future[Batch] | None = None
        self._wake_reader, self._wake_writer = socket.socketpair()
        self.busy_project: int | None = None
        """The project whose call it has. No other batch may hold work of that project."""

    def fileno(self) -> int:
        return self._wake_reader.fileno()

    def start(self, group: CallGroup) -> None:
        """Starts to write a call. No batch with work of its project may be under way."""
        self.busy_project = group.project_id
        self._writing = self._thread.submit(self._write, group)
        self._writing.add_done_callback(lambda _: self._wake_writer.send(b"!"))

    def take_ended(self, *, patient: bool) -> Batch | None:
        """Returns the batch if its commit has ended, well or not. If `patient`, it waits."""
        if not self._writing or not wait([self._writing], None if patient else 0).done:
            return None
        self._wake_reader.recv(1)
        batch, self._writing, self.busy_project = self._writing.result(), None, None
        return batch

    def close(self) -> None:
        self._thread.shutdown()
        for part in (self._db, self._wake_reader, self._wake_writer):
            part.close()

    def _write(self, group: CallGroup) -> Batch:
        batch = Batch(groups=[group], began=time.perf_counter())
        try:
            self._connect()
            batch.done, batch.commit = self._writer.write(
                {group.project_id: Work(calls=group.calls)}
            )
            self._db.receive_commits(wait=True)
        except Exception as error:
            batch.commit = Commit(ended=True, error=error)
        self._writer.ledgers.forget([group.project_id])  # The main writer changes it next.
        return batch

    def _connect(self) -> None:
        """Raises `Stale` if the database has no connection to spare, so the main one takes over."""
        try:
            with self._db.reading():
                pass
        except Unavailable as error:
            raise Stale from error
