"""A web worker's end of its socket to the writer."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable
from typing import cast

from duecall.channel import Unframer, frame
from duecall.errors import Unavailable
from duecall.settings import MIB
from duecall.store.commands import Answer, Answers, Call

OnAnswer = Callable[[Answer], None]

_MOST_UNSENT_BYTES = 128 * MIB
CALLS_PER_HAND_OVER = 32
"""This many calls are sent without waiting for the turn's end, so that the writer can start."""


class Link(asyncio.Protocol):
    """Sends together the calls made in one turn of the event loop.

    Each project's calls are answered in order.
    """

    def __init__(self, most_waiting: int, on_lost: Callable[[], None]) -> None:
        self._most_waiting, self._on_lost = most_waiting, on_lost
        self._loop = asyncio.get_running_loop()
        self._unframer: Unframer[Answers] = Unframer(Answers)
        self._outbox: list[Call] = []
        self._waiting: defaultdict[int, deque[OnAnswer]] = defaultdict(deque)
        self._unanswered = 0
        self._backed_up = False

    def submit(self, call: Call, then: OnAnswer) -> None:
        """Sends a call, and later gives `then` its answer. Raises `Unavailable` if overloaded."""
        if self._backed_up or self._unanswered >= self._most_waiting:
            raise Unavailable("The server is overloaded, and did not take the call")
        if not self._outbox:
            self._loop.call_soon(self._flush)
        self._outbox.append(call)
        self._waiting[call.project_id].append(then)
        self._unanswered += 1
        if len(self._outbox) == CALLS_PER_HAND_OVER:
            self._flush()

    def _flush(self) -> None:
        if self._outbox:
            calls, self._outbox = self._outbox, []
            self._transport.write(frame(calls))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(_MOST_UNSENT_BYTES)

    def data_received(self, data: bytes) -> None:
        self._flush()  # The writer is free now, and replying takes a while.
        for some in self._unframer.feed(data):
            waiting = self._waiting[some.project_id]
            self._unanswered -= len(some.answers)
            for answer in some.answers:
                waiting.popleft()(answer)
            if not waiting:
                del self._waiting[some.project_id]

    def pause_writing(self) -> None:
        self._backed_up = True

    def resume_writing(self) -> None:
        self._backed_up = False

    def connection_lost(self, exc: Exception | None) -> None:
        self._on_lost()
