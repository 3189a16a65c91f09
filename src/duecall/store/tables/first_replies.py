"""First replies, kept for a day under their idempotency keys."""

from collections.abc import Sequence

from duecall.domain.units import DAY_MS
from duecall.errors import Conflict, shown
from duecall.store.commands import Answer, Call
from duecall.store.drivers.base import Database, Row

_KEPT_MS = DAY_MS
# Any other status means that nothing was changed or charged.
_FINAL = (200, 404, 409, 410)


class FirstReplies:
    def __init__(self, db: Database, project_id: int, calls: Sequence[Call], now: int) -> None:
        self._db, self._project_id, self._now = db, project_id, now
        self._known: dict[str, tuple[bytes, Answer]] = {}
        self._new: list[Row] = []
        if keys := [call.idempotency_key for call in calls if call.idempotency_key is not None]:
            sql = """
                SELECT key, fingerprint, status, reply, expires_at FROM first_replies
                WHERE key IN ? AND project_id = ?
            """
            for key, fingerprint, status, reply, expires_at in db.rows(sql, keys, project_id):
                if now < expires_at:
                    self._known[key] = (fingerprint, (status, reply))

    def first_reply(self, key: str, fingerprint: bytes) -> Answer | None:
        if key not in self._known:
            return None
        first_fingerprint, reply = self._known[key]
        if fingerprint != first_fingerprint:
            raise Conflict(
                f"ttr-idempotency-key: {shown(key)} was used for a different request "
                "in the last 24 hours; use a new key"
            )
        return reply

    def keep(self, key: str, fingerprint: bytes, reply: Answer) -> None:
        if reply[0] in _FINAL and key not in self._known:
            self._known[key] = (fingerprint, reply)
            self._new.append((key, self._project_id, self._now + _KEPT_MS, fingerprint, *reply))

    def flush(self) -> None:
        if self._new:
            columns = "expires_at, fingerprint, status, reply"
            self._db.upsert("first_replies", "key, project_id", columns, self._new)
