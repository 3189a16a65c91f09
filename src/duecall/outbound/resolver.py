"""From a host name to the addresses that the guard permits, without ever blocking the loop.

libcurl's own resolver has a small pool of threads, which a few hung names would fill, and it does
not tell an unknown name from a failing name server. So names are resolved here, each on a thread
of its own, and libcurl is handed the result.
"""

import socket
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from ipaddress import ip_address

from msgspec import Struct

from duecall.domain.guard import Address, Guard

Lookup = Callable[[str], Sequence[str]]
"""A name's addresses, best first. It may block, and raises `socket.gaierror`."""

KEEP_SECONDS = 30


class Blocked(Exception):
    """The guard permits none of a host's addresses."""


class Resolved(Struct, frozen=True, eq=False):
    addresses: tuple[Address, ...]
    good_until: float


def system_lookup(name: str) -> list[str]:
    found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


class Resolver:
    """Its file descriptor turns readable when `answers` has something."""

    def __init__(self, guard: Guard, lookup: Lookup) -> None:
        self._guard = guard
        self._lookup = lookup
        self._known: OrderedDict[str, Resolved] = OrderedDict()
        self._asked: set[str] = set()
        self._answers: deque[tuple[str, Resolved | Exception]] = deque()
        self._ear, self._bell = socket.socketpair()
        self._bell.setblocking(False)

    def fileno(self) -> int:
        return self._ear.fileno()

    def resolve(self, name: str, now: float) -> Resolved | None:
        """None means that a lookup is under way. All who ask for one name share one lookup."""
        known = self._known.get(name)
        if known and known.good_until > now:
            return known
        if name not in self._asked:
            threading.Thread(target=self._answer, args=(name,), daemon=True).start()
            self._asked.add(name)
        return None

    def answers(self) -> list[tuple[str, Resolved | Exception]]:
        self._ear.recv(4096)
        answers = [self._answers.popleft() for _ in range(len(self._answers))]
        known, now = self._known, time.monotonic()
        for name, answer in answers:
            self._asked.remove(name)
            known.pop(name, None)
            if isinstance(answer, Resolved):
                known[name] = answer
        while known and next(iter(known.values())).good_until <= now:
            known.popitem(last=False)
        return answers

    def close(self) -> None:
        self._ear.close()
        self._bell.close()

    def _answer(self, name: str) -> None:
        try:
            self._answers.append((name, self._permitted(name)))
        except Exception as error:
            self._answers.append((name, error))
        with suppress(OSError):  # the bell is closed, or already rung
            self._bell.send(b"!")

    def _permitted(self, name: str) -> Resolved:
        found = dict.fromkeys(ip_address(text.partition("%")[0]) for text in self._lookup(name))
        if not (permitted := tuple(each for each in found if self._guard.permits(each, name))):
            raise Blocked(name)
        return Resolved(permitted, time.monotonic() + KEEP_SECONDS)
