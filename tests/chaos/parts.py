"""Nodes and a PostgreSQL that faults can be done to."""

import os
import shutil
import subprocess
from unittest.mock import patch

import psutil

from tests.harness import Postgres, Server, eventually
from tests.harness.processes import family

QUICK_RESCUE = ("--rescue-seconds", 2)


class Node(Server):
    """A server that can be frozen, on a `FakeClock` if it is given one."""

    def __init__(self, database, *options, clock=None):
        super().__init__(database, *options, env=clock.env if clock else None)
        self.clock, self._frozen = clock, []

    def start(self):
        super().start()
        if self.clock:
            self.clock.adopt(self.process)
        return self

    def sender(self):
        """The child that does not listen."""

        def listens(process):
            return any(one.status == psutil.CONN_LISTEN for one in process.net_connections())

        # Just after the fork it still has its copy of the listener.
        [sender] = eventually(lambda: [p for p in self.processes()[1:] if not listens(p)])
        return sender

    def freeze(self, *only):
        processes = only or self.processes()
        self._frozen += processes
        for process in processes:
            process.suspend()
        eventually(lambda: all(one.status() == psutil.STATUS_STOPPED for one in processes))

    def thaw(self):
        while self._frozen:
            self._frozen.pop().resume()


class FragilePostgres(Postgres):
    """One with its data on a `Disk`, and on a `FakeClock` if it is given one."""

    def __init__(self, disk, clock=None, **settings):
        # With no spare files of log, a full disk is felt soon.
        super().__init__(**{"wal_recycle": "off", **settings})
        self.clock = clock
        data = self.folder / "data"
        subprocess.run(["mv", data, disk.folder], check=True)  # Unlike shutil, it keeps the owner.
        data.symlink_to(disk.folder / "data")

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        with patch.dict(os.environ, self.clock.env if self.clock else {}):
            super().start()
        if self.clock:
            self.clock.adopt(self.process)
        return self

    def processes(self):
        return family(self.process)

    def revive(self):
        """It gives up when it cannot write its log. Then start it again, as systemd would."""
        eventually(lambda: self.process.poll() is not None or self._answers(), "PostgreSQL")
        if self.process.poll() is not None:
            self.start()
