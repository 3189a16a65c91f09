"""First replies, kept for a day under their idempotency keys, and sealed."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import astuple

from duecall.domain.sealed_replies import Seal, key_digest
from duecall.domain.units import DAY_MS
from duecall.errors import Conflict, shown
from duecall.store.commands import Answer
from duecall.store.drivers.base import Database, Row

_KEPT_MS = DAY_MS
# Any other status means that nothing was changed or charged.
_FINAL = (200, 404, 409, 410)


class _FirstReply(Struct):
    check: bytes
    status: int
    sealed: bytes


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
        by_digest = {key_digest(key): key for key in keys}
        for digest, *first, expires_at in self._db.rows(sql, list(by_digest), self._project_id):
            if now < expires_at:
                self._known[by_digest[digest]] = _FirstReply(*first)

    def find(self, key: str, fingerprint: bytes, now: int) -> Answer | None:
        """Returns the first reply under a key. Refuses a request that differs from the first."""
        if key not in self._known:
            self.load([key], now)
        if (first := self._known[key]) is None:
            return None
        seal = Seal(key, fingerprint)
        if seal.check != first.check:
            raise Conflict.at(
                "idempotencyKey",
                f"{shown(key)} was used for a different request in the last 24 hours, "
                "so this one changed nothing",
            )
        return first.status, seal.open(first.sealed)

    def keep(self, key: str, fingerprint: bytes, answer: Answer, now: int) -> None:
        """Remembers a reply, if it is the first under its key and the call had any effect."""
        status, reply = answer
        if status in _FINAL and self._known.get(key) is None:
            seal = Seal(key, fingerprint)
            first = self._known[key] = _FirstReply(seal.check, status, seal.close(reply))
            self._new.append((key_digest(key), self._project_id, now + _KEPT_MS, *astuple(first)))

    def flush(self) -> None:
        if self._new:
            columns = "expires_at, fingerprint, status, reply"
            self._db.upsert("first_replies", "key, project_id", columns, self._new)
        self._known, self._new = {}, []
