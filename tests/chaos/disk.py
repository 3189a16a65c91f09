"""A disk that can be made to run full."""

import os
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from tests.harness.postgres import unprivileged

_SPARE_BYTES = 32 << 20


class Disk:
    """`with Disk() as disk:` gives a `folder`, which is a tmpfs of its own if it may mount one.

    If not, `fill` limits the size of the files that the given processes write, to nothing.
    """

    def __init__(self, mount=True):
        self._temporary = tempfile.TemporaryDirectory(prefix="duecall-disk-")
        self.folder = Path(self._temporary.name)
        self.folder.chmod(0o755)
        self._ballast = self.folder / "ballast"
        self._limited = []
        self.mounted = mount and self._mount("size=50%,mode=755") == 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.mounted:
            subprocess.run(["umount", "--lazy", self.folder], check=True)
        self._temporary.cleanup()

    def fill(self, writers):
        if not self.mounted:
            self._limited = writers
            self._limit("0")
            return
        used = psutil.disk_usage(self.folder).used
        assert self._mount(f"remount,size={used + _SPARE_BYTES}") == 0
        with self._ballast.open("wb", buffering=0) as ballast, suppress(OSError):
            while True:
                ballast.write(bytes(1 << 20))

    def free(self):
        if not self.mounted:
            self._limit("unlimited")
            return
        assert self._mount("remount,size=50%") == 0
        self._ballast.unlink()

    def _mount(self, options):
        command = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", self.folder]
        return subprocess.run(command, capture_output=True).returncode

    def _limit(self, size):
        """Children inherit a limit, so there may be more processes to free than were limited."""
        for writer in self._limited:
            with suppress(psutil.NoSuchProcess):
                # In a container, even root may not change the limits of another user's process.
                owner = {} if writer.uids().real == os.getuid() else unprivileged()
                for process in [writer, *writer.children()]:
                    command = ["prlimit", f"--pid={process.pid}", f"--fsize={size}:"]
                    subprocess.run(command, capture_output=True, **owner)
