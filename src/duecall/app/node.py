"""A running server: this process is the store, and it forks the sender and the web workers."""

import gc
import logging
import os
import resource
import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import NoReturn

from starlette.routing import BaseRoute

from duecall.app.listening import listen
from duecall.app.web import run_web
from duecall.channel import Channel
from duecall.clock import Clock
from duecall.domain.attempt import Outcome
from duecall.domain.guard import Guard
from duecall.engine.dispatcher import Dispatcher
from duecall.engine.janitor import upkeep
from duecall.engine.loop import Loop
from duecall.engine.sender import run_sender
from duecall.outbound.proxy import configured_proxy
from duecall.outbound.trust import check_trust
from duecall.settings import Settings
from duecall.store import open_database
from duecall.store.commands import Call
from duecall.store.drivers import connect
from duecall.store.drivers.base import Database

log = logging.getLogger(__name__)

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_GRACE_AFTER_A_CRASH = 1.0
_MOST_FILES = 10_240
"""What macOS grants when it claims to have no limit."""


def run_node(
    settings: Settings, on_ready: Callable[[Database, str], None], routes: Sequence[BaseRoute] = ()
) -> bool:
    """Serve until a signal says stop. Returns False if a child process died instead.

    `on_ready` gets the database and the server's URL, just before the first call is answered.
    """
    Guard(settings.allow_target)
    check_trust(settings)
    configured_proxy(settings)
    _allow_open_files()
    with ExitStack() as stack:
        listeners, url = listen(settings)
        stack.enter_context(connect(settings.database).exclusive())
        clock, children = Clock(), _Children(listeners)
        # No connection may cross a fork, and no worker may take a call on the wrong time.
        with open_database(settings.database) as db, db.writing() as database_time:
            clock.follow(database_time)
        stack.callback(children.kill)
        gc.set_threshold(20_000)  # A batch alone makes more objects than the default allows for.
        gc.freeze()  # The collector would otherwise touch, and so copy, every page it inherits.
        sender: Channel[Outcome] = Channel(children.fork(partial(_run_sender, settings)), Outcome)
        webs: list[Channel[Call]] = [
            Channel(children.fork(partial(run_web, settings, clock, routes, own), own), Call)
            for own in listeners
        ]
        for listener in listeners:
            listener.close()

        signals = _Signals()
        db = stack.enter_context(connect(settings.database))
        loop = Loop(Dispatcher(db, settings, clock), webs, sender)
        stack.enter_context(upkeep(settings.database))
        log.info("Started", extra={"url": url, "database": type(db).__name__.lower()})
        on_ready(db, url)
        asked = loop.run(signals.wake, lambda: signals.count > 0)
        if asked:
            log.info("Stopping, once the attempts in flight have ended")
        else:
            log.error("A child process died, so the server stops")
        children.ask_to_stop()
        loop.drain(
            settings.grace_seconds if asked else _GRACE_AFTER_A_CRASH, lambda: signals.count > 1
        )
        children.kill()
        loop.leave()
        return asked


def _allow_open_files() -> None:
    """The usual soft limit, 1,024 or 256, is less than one socket for each attempt in flight."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = max(soft, _MOST_FILES) if hard == resource.RLIM_INFINITY else hard
    with suppress(ValueError):  # Some systems claim a hard limit that they do not grant.
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


def _run_sender(settings: Settings, sock: socket.socket) -> None:
    # A terminal and systemd signal the whole group, but the sender has attempts to finish.
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    run_sender(sock, settings)


class _Children:
    """Each has a socket to this process, and ends when that closes, even after `kill -9`."""

    def __init__(self, listeners: Sequence[socket.socket]) -> None:
        self._not_for_children = list(listeners)
        self._pids: list[int] = []

    def fork(
        self, life: Callable[[socket.socket], None], keep: socket.socket | None = None
    ) -> socket.socket:
        ours, theirs = socket.socketpair()
        for end in (ours, theirs):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 << 20)
        self._not_for_children.append(ours)
        if not (pid := os.fork()):
            for sock in self._not_for_children:
                if sock is not keep:
                    sock.close()
            _live(life, theirs)
        self._pids.append(pid)
        theirs.close()
        return ours

    def ask_to_stop(self) -> None:
        for pid in self._pids:
            os.kill(pid, signal.SIGTERM)

    def kill(self) -> None:
        while self._pids:
            os.kill(pid := self._pids.pop(), signal.SIGKILL)
            os.waitpid(pid, 0)


def _live(life: Callable[[socket.socket], None], sock: socket.socket) -> NoReturn:
    try:
        with suppress(KeyboardInterrupt):
            life(sock)
    except BaseException:
        log.exception("A child process failed")
    finally:
        os._exit(0)


class _Signals:
    """Counts requests to stop. A second one cuts the grace period short."""

    def __init__(self) -> None:
        self.count = 0
        self.wake, self._waker = os.pipe()
        for number in _STOP_SIGNALS:
            signal.signal(number, self._note)

    def _note(self, *_: object) -> None:
        self.count += 1
        os.write(self._waker, b"!")
