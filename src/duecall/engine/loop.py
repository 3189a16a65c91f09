"""The store process's loop: sleep until a message comes or something is due, then take a step."""

import logging
import math
import select
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from duecall.channel import Channel
from duecall.domain.attempt import Attempt, Claim, Outcome
from duecall.engine.dispatcher import Dispatcher
from duecall.engine.janitor import Janitor
from duecall.errors import Unavailable
from duecall.store.commands import NODE, Answer, Answers, Call

log = logging.getLogger(__name__)

_PING_SECONDS = 1.0
_PING = Claim(
    NODE,
    (),
    [
        Attempt(
            execution_id=0,
            job_id=0,
            number=0,
            scheduled_at=0,
            timeout_ms=0,
            once=False,
            definition=b"",
            body=b"",
        )
    ],
    start_by=0,
)
"""An attempt that is too late to start, which a working sender hands back at once."""


class Loop:
    """Connects a dispatcher to the web workers and the sender."""

    def __init__(
        self, dispatcher: Dispatcher, webs: list[Channel[Call]], sender: Channel[Outcome]
    ) -> None:
        self._dispatcher, self._sender = dispatcher, sender
        self._webs = {web: partial(self._hold_answers, web) for web in webs}
        self._channels: list[Channel[Any]] = [sender, *webs]
        self._answers: defaultdict[Channel[Call], list[Answers]] = defaultdict(list)
        self._janitor = Janitor(dispatcher)
        self._next_ping, self._awaits_ping = 0.0, False
        dispatcher.commits.claims_ahead = True
        dispatcher.deliver_to(self._send)
        dispatcher.beat(0)

    def run(self, wake: int, stopping: Callable[[], bool]) -> bool:
        """Works until `stopping` or until a child process is gone. Returns True for the first.

        `wake` is a file that becomes readable when `stopping` does.
        """
        children = len(self._channels)
        with self._dispatcher.heartbeat.kept_up_while_busy():
            while not stopping() and len(self._channels) == children:
                self._turn(math.inf, [wake])
        return stopping()

    def drain(self, seconds: float, impatient: Callable[[], bool]) -> None:
        """Claims no more, but answers the last calls and records the last outcomes."""
        dispatcher, until = self._dispatcher, time.monotonic() + seconds
        dispatcher.draining = True
        while time.monotonic() < until and not impatient():
            sending = dispatcher.attempts.running and self._sender in self._channels
            if not (sending or dispatcher.has_unfinished_work() or self._webs):
                return
            self._turn(min(until, time.monotonic() + 0.1), [])

    def leave(self) -> None:
        """Records what the sender had not finished as interrupted. Call it once that is gone."""
        if running := self._dispatcher.attempts.running:
            log.warning("Interrupting %d attempts", len(running))
        self._dispatcher.interrupt_all()
        with suppress(Unavailable):
            self._dispatcher.heartbeat.leave()

    def _turn(self, until: float, others: list[int]) -> None:
        """Waits for a message or a due time, but not past `until`, and does what is due."""
        dispatcher = self._dispatcher
        until = min(until, dispatcher.heartbeat.next_at, self._janitor.next_at)
        wait = max(min(until - time.monotonic(), dispatcher.seconds_to_wait()), 0)
        backed_up = [channel for channel in self._channels if channel.unsent]
        files: list[Any] = [*self._channels, *others]
        if (database := dispatcher.db.commit_socket()) is not None:
            files.append(database)
        if side_writer := dispatcher.commits.side_writer:
            files.append(side_writer)
        # Unlike epoll, select takes its timeout to the microsecond.
        readable, writable, _ = select.select(files, backed_up, [], wait)
        for channel in writable:
            self._talk(channel, channel.flush)
        if self._sender in readable:
            self._awaits_ping = False
            dispatcher.note_outcomes(self._talk(self._sender, self._sender.receive) or ())
        for web, reply_to in list(self._webs.items()):
            if web in readable:
                dispatcher.note_calls(self._talk(web, web.receive) or (), reply_to)
        if self._answers:
            self._send([])
        dispatcher.tick()
        self._janitor.tick()
        self._check_on_the_sender()
        dispatcher.advance()

    def _check_on_the_sender(self) -> None:
        """Pings a sender that has attempts, since a frozen one looks like a slow target."""
        if self._dispatcher.attempts.running and (now := time.monotonic()) >= self._next_ping:
            if self._awaits_ping:
                self._dispatcher.health.note_obstacle("the sender's process does not answer")
            else:
                self._send([_PING])
            self._next_ping, self._awaits_ping = now + _PING_SECONDS, True

    def _hold_answers(self, web: Channel[Call], project_id: int, answers: list[Answer]) -> None:
        self._answers[web].append(Answers(project_id, answers))

    def _send(self, claims: list[Claim]) -> None:
        """Sends claims to the sender, and to each web worker its answers in one message."""
        if claims:
            self._talk(self._sender, self._sender.send, claims)
        while self._answers:
            web, answers = self._answers.popitem()
            self._talk(web, web.send, answers)

    def _talk(self, channel: Channel[Any], action: Callable[..., Any], *arguments: object) -> Any:
        """Uses a channel, and forgets it if the process at its other end is gone."""
        try:
            return action(*arguments)
        except EOFError:
            if channel in self._channels:
                self._channels.remove(channel)
            self._webs.pop(channel, None)
            return None
