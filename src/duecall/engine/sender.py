"""The sender: it turns claimed attempts into outcomes, exactly one for each."""

import gc
import selectors
import socket
from collections import deque
from contextlib import closing, suppress
from itertools import count
from math import ceil
from time import monotonic

import pycurl
from msgspec import Struct

from duecall.channel import Channel
from duecall.domain.attempt import Attempt, Claim, Outcome
from duecall.domain.guard import Guard
from duecall.domain.outgoing import OutgoingRequest, outgoing_request
from duecall.outbound.exchange import Exchange, connect_limit_ms
from duecall.outbound.failures import Cause, cause_of_exception, connect_timed_out
from duecall.outbound.resolver import Lookup, Resolved, Resolver, system_lookup
from duecall.outbound.transfers import Transfers
from duecall.outbound.trust import Bundle
from duecall.settings import KIB, Settings

CHUNK = 64
"""Outcomes reported together in a burst: the store works on these while the next are sent."""

_STRIDE = 16
"""Attempts started in one turn. A fast target then needs few connections, which libcurl scans."""

_IDLE_CONNECTIONS = 2048
_SMALL_BODY = 16 * KIB
_LONGEST_WAIT = 3600.0
_NEVER = float("inf")


class _Sending(Struct, gc=False):
    """An attempt that has been taken up."""

    project_id: int
    attempt: Attempt
    since: float
    request: OutgoingRequest


class Sender:
    """Sends attempts side by side. All its work is done inside `poll`."""

    def __init__(self, settings: Settings, lookup: Lookup = system_lookup) -> None:
        self._settings = settings
        self._guard = Guard(settings.allow_target)
        self._bundle = Bundle(settings)
        self._resolver = Resolver(self._guard, lookup)
        self.selector = selectors.DefaultSelector()
        """`poll` also returns when a file that is registered here with any `data` is ready."""
        self.selector.register(self._resolver, selectors.EVENT_READ, self._resolver)
        self._transfers = Transfers(self.selector, settings.max_in_flight + _IDLE_CONNECTIONS)
        self._waiting: deque[tuple[Claim, Attempt]] = deque()
        self._resolving: dict[str, list[_Sending]] = {}
        self._first_lookup_deadline = _NEVER
        self._open: dict[pycurl.Curl, tuple[Exchange, _Sending]] = {}
        self._ready: list[int] = []
        self._spare: list[Exchange] = []
        self._outcomes: list[Outcome] = []

    def start(self, claim: Claim) -> None:
        self._waiting += [(claim, attempt) for attempt in claim.attempts]

    def poll(self, timeout: float | None = None) -> list[Outcome]:
        """Works until there are outcomes, or `timeout` seconds have passed."""
        until = _NEVER if timeout is None else monotonic() + timeout
        for turn in count(1):
            woken = self._turn(until)
            if self._waiting and turn % (CHUNK // _STRIDE):
                continue
            if woken or self._outcomes or monotonic() >= until:
                break
        outcomes, self._outcomes = self._outcomes, []
        return outcomes

    def close(self) -> None:
        """Attempts in flight are dropped, without an outcome."""
        for exchange in self._spare + [exchange for exchange, _ in self._open.values()]:
            exchange.handle.close()
        for part in (self._transfers, self.selector, self._resolver, self._bundle):
            part.close()

    def _turn(self, until: float) -> bool:
        """Returns whether a file of the caller's is ready."""
        transfers, waiting, ready = self._transfers, self._waiting, self._ready
        for _ in range(min(len(waiting), _STRIDE)):
            self._take_up(*waiting.popleft())
        if transfers.seconds_to_wait() == 0:
            transfers.run_due()
            self._collect()
        woken = not ready and self._wait(0 if waiting or self._outcomes else until)
        transfers.serve(ready[:CHUNK])
        del ready[:CHUNK]
        self._collect()
        if self._first_lookup_deadline <= monotonic():
            self._give_up_on_lookups()
        return woken

    def _wait(self, until: float) -> bool:
        seconds = min(until, self._first_lookup_deadline) - monotonic()
        seconds = min(seconds, self._transfers.seconds_to_wait(), _LONGEST_WAIT)
        woken = False
        for key, _ in self.selector.select(seconds):
            if key.data is None:
                self._ready.append(key.fd)
            elif key.data is self._resolver:
                self._launch_resolved()
            else:
                woken = True
        return woken

    def _take_up(self, claim: Claim, attempt: Attempt) -> None:
        now = monotonic()
        if now > claim.start_by:
            self._outcomes.append(Outcome(claim.project_id, attempt.execution_id, 0, unsent=True))
            return
        request = None
        try:
            request = outgoing_request(claim, attempt)
            sending = _Sending(claim.project_id, attempt, now, request)
            host = request.authority.host
            if not isinstance(host, str):
                self._launch(sending, None, 0)
            elif resolved := self._resolver.resolve(host, now):
                self._launch(sending, resolved, 0)
            else:
                self._await_lookup(host, sending)
        except Exception as error:
            failure = cause_of_exception(error).failure(request)
            self._outcomes.append(
                Outcome(claim.project_id, attempt.execution_id, 0, failure=failure)
            )

    def _launch(self, sending: _Sending, resolved: Resolved | None, lookup_ms: int) -> None:
        if self._spare:
            exchange = self._spare.pop()
        else:
            on_new_socket = self._transfers.on_new_socket
            exchange = Exchange(self._settings, self._guard, self._bundle, on_new_socket)
        exchange.prepare(sending.request, sending.attempt, resolved, lookup_ms)
        self._transfers.add(exchange.handle)
        self._open[exchange.handle] = exchange, sending

    def _await_lookup(self, name: str, sending: _Sending) -> None:
        self._resolving.setdefault(name, []).append(sending)
        self._first_lookup_deadline = min(self._first_lookup_deadline, self._deadline(sending))

    def _deadline(self, sending: _Sending) -> float:
        return sending.since + connect_limit_ms(self._settings, sending.attempt) / 1000

    def _launch_resolved(self) -> None:
        for name, answer in self._resolver.answers():
            for sending in self._resolving.pop(name, ()):
                if isinstance(answer, Exception):
                    self._fail(sending, cause_of_exception(answer))
                    continue
                try:
                    self._launch(sending, answer, int((monotonic() - sending.since) * 1000))
                except Exception as error:
                    self._fail(sending, cause_of_exception(error))

    def _give_up_on_lookups(self) -> None:
        resolving, now = self._resolving, monotonic()
        self._resolving, self._first_lookup_deadline = {}, _NEVER
        for name, sendings in resolving.items():
            for sending in sendings:
                if self._deadline(sending) > now:
                    self._await_lookup(name, sending)
                else:
                    limit_ms = connect_limit_ms(self._settings, sending.attempt)
                    self._fail(
                        sending, connect_timed_out(f"DNS did not answer for {name}", limit_ms)
                    )

    def _collect(self) -> None:
        for handle, error in self._transfers.finished():
            exchange, sending = self._open.pop(handle)
            if response := exchange.response(error):
                status, headers, body = response
                duration_ms = ceil((monotonic() - sending.since) * 1000)
                execution_id = sending.attempt.execution_id
                self._outcomes.append(
                    Outcome(sending.project_id, execution_id, duration_ms, status, headers, body)
                )
            else:
                self._fail(sending, exchange.cause(error, sending.attempt))
            if len(sending.attempt.body) > _SMALL_BODY:
                exchange.drop_body()
            self._spare.append(exchange)

    def _fail(self, sending: _Sending, cause: Cause) -> None:
        duration_ms = ceil((monotonic() - sending.since) * 1000)
        failure = cause.failure(sending.request)
        self._outcomes.append(
            Outcome(sending.project_id, sending.attempt.execution_id, duration_ms, failure=failure)
        )


def run_sender(sock: socket.socket, settings: Settings) -> None:
    """The life of the sender's process: it ends when the store's end of `sock` closes."""
    gc.freeze()
    channel: Channel[Claim] = Channel(sock, Claim)
    with closing(channel), closing(Sender(settings)) as sender, suppress(EOFError):
        key = sender.selector.register(channel, selectors.EVENT_READ, channel)
        while True:
            for claim in channel.receive():
                sender.start(claim)
            if outcomes := sender.poll():
                channel.send(outcomes)
            elif channel.unsent:
                channel.flush()
            events = selectors.EVENT_READ | (selectors.EVENT_WRITE if channel.unsent else 0)
            if events != key.events:
                key = sender.selector.modify(channel, events, channel)
