"""Finding what an API key gives access to, and recording that it was used."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from duecall.clock import Clock
from duecall.domain.access import Access
from duecall.domain.units import MINUTE_MS
from duecall.errors import Unauthorized, Unavailable
from duecall.store.accounts import keys
from duecall.store.drivers.base import Database
from duecall.store.tables.projects import ACCOUNTS_LOCK

_TRUSTED_SECONDS = 0.5
_MOST_REMEMBERED = 10_000
_GATHER_SECONDS = 1.0
"""How long a use waits for those of other keys, to be written with them."""


class KeyLookups:
    """Looks keys up on a thread of its own, so that slow pages cannot hold up `/schedule`.

    A key's last use is written by a thread of `others`, once the stored one is a minute old.
    """

    def __init__(
        self, connection: Callable[[], Database], others: ThreadPoolExecutor, clock: Clock
    ) -> None:
        self._connection, self._others, self._clock = connection, others, clock
        self._thread = ThreadPoolExecutor(1)
        self._recent: dict[bytes, tuple[float, asyncio.Future[Access]]] = {}
        self._unwritten_uses: dict[str, int] = {}

    def access_of(self, key: bytes) -> asyncio.Future[Access]:
        """Returns a future of the key's access, which raises `Unauthorized` if it has none.

        Calls with one key share a look-up, and briefly its result, so nobody may cancel it.
        """
        now = time.monotonic()
        until, lookup = self._recent.get(key, (0.0, None))
        if lookup is None or now >= until:
            if len(self._recent) > _MOST_REMEMBERED:
                self._recent.clear()
            loop = asyncio.get_running_loop()
            lookup = loop.run_in_executor(self._thread, self._find, loop, key)
            self._recent[key[:256]] = (now + _TRUSTED_SECONDS, lookup)
        return lookup

    def close(self) -> None:
        self._thread.shutdown()

    def _find(self, loop: asyncio.AbstractEventLoop, key: bytes) -> Access:
        db, now = self._connection(), self._clock.now()
        with db.reading():
            found = keys.find(db, key)
        if found is None:
            raise Unauthorized("Invalid API key")
        if now - (found.last_used_at or 0) >= MINUTE_MS:
            loop.call_soon_threadsafe(self._note_use, found.digest, now)
        return found.access

    def _note_use(self, digest: str, at: int) -> None:
        if not self._unwritten_uses:
            asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._hand_over_uses)
        self._unwritten_uses[digest] = at

    def _hand_over_uses(self) -> None:
        uses, self._unwritten_uses = self._unwritten_uses, {}
        self._others.submit(self._write_uses, uses)

    def _write_uses(self, uses: dict[str, int]) -> None:
        """Stores the uses. If the database is down, each key's next call notes it again."""
        db = self._connection()
        with suppress(Unavailable), db.writing([ACCOUNTS_LOCK], durable=False):
            keys.mark_used(db, uses)
