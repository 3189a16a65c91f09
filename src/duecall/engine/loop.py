"""The store process's loop: sleep until a message comes or something is due, then take a step."""

import logging
import math
import select
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from duecall.channel import Channel
from duecall.domain.attempt import Outcome
from duecall.engine.dispatcher import Dispatcher
from duecall.engine.heartbeat import Heartbeat, interrupt_all
from duecall.engine.janitor import Janitor
from duecall.errors import Unavailable
from duecall.store.commands import Call

log = logging.getLogger(__name__)


class Loop:
    def __init__(
        self, dispatcher: Dispatcher, webs: list[Channel[Call]], sender: Channel[Outcome]
    ) -> None:
        self._dispatcher, self._webs, self._sender = dispatcher, list(webs), sender
        self._heartbeat = Heartbeat(dispatcher)
        self._janitor = Janitor(dispatcher.db, dispatcher.settings)
        self._channels: list[Channel[Any]] = [sender, *webs]
        self._heartbeat.beat(0)

    def run(self, wake: int, stopping: Callable[[], bool]) -> bool:
        """Until told to stop, which `wake` becoming readable announces, or until a peer is gone.

        Returns whether it was told to.
        """
        peers = len(self._channels)
        while not stopping() and len(self._channels) == peers:
            self._turn(math.inf, [wake])
        return stopping()

    def drain(self, seconds: float, impatient: Callable[[], bool]) -> None:
        """Claim no more, but answer the last calls and record the last outcomes."""
        dispatcher, until = self._dispatcher, time.monotonic() + seconds
        dispatcher.draining = True
        while time.monotonic() < until and not impatient():
            sending = dispatcher.running_attempts and self._sender in self._channels
            if not (sending or dispatcher.ended_attempts or self._webs):
                return
            self._turn(min(until, time.monotonic() + 0.1), [])

    def leave(self) -> None:
        """Call this once the sender is gone: what it had not finished is interrupted."""
        if running_attempts := self._dispatcher.running_attempts:
            log.warning("Interrupting %d attempts", len(running_attempts))
        interrupt_all(self._dispatcher)
        with suppress(Unavailable):
            self._heartbeat.leave()

    def _turn(self, until: float, others: list[int]) -> None:
        dispatcher = self._dispatcher
        until = min(until, self._heartbeat.next_at, self._janitor.next_at)
        wait = max(min(until - time.monotonic(), dispatcher.seconds_to_wait()), 0)
        # Unlike epoll, select takes its timeout to the microsecond.
        backed_up = [channel for channel in self._channels if channel.unsent]
        files: list[Any] = [*self._channels, *others]
        readable, writable, _ = select.select(files, backed_up, [], wait)
        for channel in writable:
            self._talk(channel, channel.flush)
        if self._sender in readable:
            dispatcher.note_outcomes(self._talk(self._sender, self._sender.receive) or ())
        asking = [(web, self._talk(web, web.receive)) for web in self._webs[:] if web in readable]
        self._heartbeat.tick()

        calls = [call for _, some in asking for call in some or ()]
        pruning = self._janitor.call()
        replies, claims = dispatcher.step([*calls, pruning] if pruning else calls)
        if claims:
            self._talk(self._sender, self._sender.send, claims)
        if pruning:
            self._janitor.hear(replies.pop())
        for web, some in asking:
            if some:
                self._talk(web, web.send, replies[: len(some)])
                del replies[: len(some)]

    def _talk(self, channel: Channel[Any], action: Callable[..., Any], *arguments: object) -> Any:
        try:
            return action(*arguments)
        except EOFError:
            for channels in (self._channels, self._webs):
                if channel in channels:
                    channels.remove(channel)
            return None
