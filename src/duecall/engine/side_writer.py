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
class _Piece:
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
        self._pieces: deque[_Piece] = deque()
        self._writing: futures.Future[None] | None = None
        """The writing of the first piece."""
        self._wake_reader, self._wake_writer = socket.socketpair()

    def fileno(self) -> int:
        return self._wake_reader.fileno()

    def project_ids(self) -> set[int]:
        """Returns the projects that are set aside here. No other batch may hold work of theirs."""
        return {piece.project_id for piece in self._pieces}

    def has_heavy_call(self) -> bool:
        return any(piece.locking == "heavy" for piece in self._pieces)

    def attempts(self) -> set[AttemptKey]:
        """Returns the attempts whose outcomes it has yet to record."""
        return {(p.project_id, ended.attempt.id) for p in self._pieces for ended in p.batch.ended}

    def seconds_on_this_batch(self) -> float:
        return time.perf_counter() - self._pieces[0].batch.began if self._writing else 0

    def add(self, project_id: int, batch: Batch, locking: Locking) -> None:
        """Queues a project's batch for `start_next`. No other may be under way with its work."""
        self._pieces.append(_Piece(project_id, batch, locking))

    def start_next(self) -> None:
        """Starts to write the first batch, unless it is doing so."""
        if self._pieces and not self._writing:
            self._pieces[0].batch.began = time.perf_counter()
            self._writing = self._thread.submit(self._write, self._pieces[0])
            self._writing.add_done_callback(lambda _: self._wake_writer.send(b"!"))

    def take_ended(self, *, wait: bool) -> tuple[int, Batch] | None:
        """Returns the first project and its batch, once the commit has ended, well or not."""
        if not self._writing or not futures.wait([self._writing], None if wait else 0).done:
            return None
        self._wake_reader.recv(1)
        piece, self._writing = self._pieces.popleft(), None
        return piece.project_id, piece.batch

    def close(self) -> None:
        self._thread.shutdown()
        for part in (self._db, self._wake_reader, self._wake_writer):
            part.close()

    def _write(self, piece: _Piece) -> None:
        batch = piece.batch
        work = Work(batch.ended, [call for group in batch.groups for call in group.calls])
        try:
            self._connect()
            batch.done, batch.commit = self._writer.write({piece.project_id: work}, piece.locking)
            self._db.receive_commits(wait=True)
        except Exception as error:
            batch.commit = Commit(ended=True, error=error)
        self._writer.ledgers.forget([piece.project_id])  # The main writer changes it next.

    def _connect(self) -> None:
        """Raises `Stale` if the database has no connection to spare, so the main writer does it."""
        try:
            with self._db.reading():
                pass
        except Unavailable as error:
            raise Stale from error
