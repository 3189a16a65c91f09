"""First replies, kept for a day under their idempotency keys."""

from collections.abc import Sequence

from msgspec import Struct

from duecall.domain.units import DAY_MS
from duecall.errors import Conflict, shown
from duecall.store.commands import Answer
from duecall.store.drivers.base import Database, Row

_KEPT_MS = DAY_MS
# Any other status means that nothing was changed or charged.
_FINAL = (200, 404, 409, 410)


class _FirstReply(Struct):
    fingerprint: bytes
    answer: Answer


class FirstReplies:
    """A project's first replies, during one transaction."""

    def __init__(self, db: Database, project_id: int) -> None:
        self._db, self._project_id = db, project_id
        self._known: dict[str, _FirstReply | None] = {}
        self._new: list[Row] = []

    def load(self, keys: Sequence[str], now: int) -> None:
        """Reads the replies under those keys that have not expired."""
        sql = """
            SELECT key, fingerprint, status, reply, expires_at FROM first_replies
            WHERE key IN ? AND project_id = ?
        """
        self._known |= dict.fromkeys(keys)
        for key, fingerprint, status, reply, expires_at in self._db.rows(
            sql, list(keys), self._project_id
        ):
            if now < expires_at:
                self._known[key] = _FirstReply(fingerprint, (status, reply))

    def find(self, key: str, fingerprint: bytes, now: int) -> Answer | None:
        """Returns the first reply under a key. Refuses a request that differs from the first."""
        if key not in self._known:
            self.load([key], now)
        if (first := self._known[key]) is None:
            return None
        if fingerprint != first.fingerprint:
            raise Conflict.at(
                "idempotencyKey",
                f"{shown(key)} was used for a different request in the last 24 hours, "
                "so this one changed nothing",
            )
        return first.answer

    def keep(self, key: str, fingerprint: bytes, answer: Answer, now: int) -> None:
        """Remembers a reply, if it is the first under its key and the call had any effect."""
        status, reply = answer
        if status in _FINAL and self._known.get(key) is None:
            self._known[key] = _FirstReply(fingerprint, answer)
            self._new.append((key, self._project_id, now + _KEPT_MS, fingerprint, status, reply))

    def flush(self) -> None:
        if self._new:
            columns = "expires_at, fingerprint, status, reply"
            self._db.upsert("first_replies", "key, project_id", columns, self._new)
        self._known, self._new = {}, []
