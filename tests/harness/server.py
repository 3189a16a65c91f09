"""The real `duecall` command, as a process."""

import os
import re
import subprocess
import sys
import tempfile
import threading
import tty
from contextlib import suppress
from pathlib import Path

from duecall.store import open_database
from duecall.store.tables.projects import create_project
from tests.harness.api import Api
from tests.harness.processes import family, kill_all
from tests.harness.waiting import PATIENCE, eventually

DUECALL = [sys.executable, "-m", "duecall"]


def _environment(extra):
    """The developer's own `DUECALL_` variables must not steer a test."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("DUECALL_")}
    return inherited | (extra or {})


def run_duecall(*arguments, env=None, **options):
    """Runs a command to its end, and returns the `CompletedProcess` with its output as text."""
    return subprocess.run(
        [*DUECALL, *map(str, arguments)],
        env=_environment(env),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        **options,
    )


def _terminal_into(path):
    """Returns a terminal to write to. What it gets is copied to the file at `path`."""
    screen, terminal = os.openpty()
    tty.setraw(terminal)
    copy = path.open("wb", buffering=0)

    def pump():
        with copy, os.fdopen(screen, "rb", buffering=0) as source, suppress(OSError):
            while data := source.read(65536):
                copy.write(data)

    threading.Thread(target=pump, daemon=True).start()
    return os.fdopen(terminal, "wb")


class Server:
    """`with Server(database, "--max-tags", 2) as server:` runs `duecall serve` on a free port.

    It has one worker unless told otherwise, and may call the networks in `allow`. Started again,
    it keeps its port, so callers carry on. `api_key` is the key that it printed, if it did:
    `serve` prints one only to a terminal, which its output is unless `terminal` is false.
    """

    def __init__(
        self, database, *options, command="serve", allow=("127.0.0.0/8",), env=None, terminal=True
    ):
        self.database = str(database)
        self.arguments = [command, "--database", self.database, *map(str, options)]
        self.arguments += [f"--allow-target={network}" for network in allow]
        self.env = {"DUECALL_WORKERS": "1", **(env or {})}
        self.terminal = terminal and command == "serve"
        self.port = 0
        self.process = self.url = self.api_key = None
        self._folder = tempfile.TemporaryDirectory(prefix="duecall-server-")
        self._stdout = Path(self._folder.name, "stdout")
        self._stderr = Path(self._folder.name, "stderr")
        self._seen = []
        self._callers = []

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        for caller in self._callers:
            caller.close()
        self.kill()
        # pytest shows this if the test failed.
        sys.stderr.write(self.stderr)
        self._folder.cleanup()

    @property
    def stdout(self):
        """What the latest start printed."""
        return self._stdout.read_text()

    @property
    def stderr(self):
        """The log, over all starts."""
        return self._stderr.read_text()

    @property
    def output(self):
        return self.stdout + self.stderr

    def processes(self):
        """The main process and its children, as `psutil` processes."""
        return family(self.process)

    def start(self):
        """Returns once the server says that it is listening."""
        command, *options = self.arguments
        self._stdout.unlink(missing_ok=True)
        stdout = _terminal_into(self._stdout) if self.terminal else self._stdout.open("w")
        with stdout, self._stderr.open("a") as stderr:
            self.process = subprocess.Popen(
                [*DUECALL, command, f"--port={self.port}", *options],
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env=_environment(self.env),
            )
        eventually(lambda: self._listening() or self.process.poll() is not None, "the server")
        listening = self._listening()
        assert listening, f"The server did not start:\n{self.output}"
        self.url, self.port = listening[1], int(listening[2])
        if key := re.search(r"^API key: (ttr_\S+)", self.stdout, re.MULTILINE):
            self.api_key = key[1]
        self._seen += self.processes()
        return self

    def stop(self):
        """Sends SIGTERM, waits, and returns the exit code."""
        self.process.terminate()
        return self.process.wait(2 * PATIENCE)

    def kill(self):
        """`kill -9` of all its processes. `server.process.kill()` hits the main one alone."""
        kill_all(self._seen + self.processes())
        self.process.wait()

    def restart(self):
        self.stop()
        return self.start()

    def api(self, key=None):
        """A caller with this key, or else with the first project's."""
        self._callers.append(Api(self.url, key or self.api_key))
        return self._callers[-1]

    def new_project(self, name, plan="flex", limit=None):
        """A caller for a new project, which is its `project`."""
        with open_database(self.database) as database:
            project = create_project(database, name, plan=plan, limit=limit)
        return Api(self.url, project.api_key, project)

    def _listening(self):
        return re.search(r"duecall is listening on (http://\S+:(\d+))\n", self.stdout)
