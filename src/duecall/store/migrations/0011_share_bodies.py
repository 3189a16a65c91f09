"""Moves the larger bodies of generators to `bodies`. Their instances so far keep their copies."""

import hashlib

from duecall.store.drivers.base import Database

_LARGE = "SELECT id, project_id FROM generators WHERE length(body) > 1024"
_BODY = "SELECT body FROM generators WHERE id = ? AND project_id = ?"


def upgrade(db: Database) -> None:
    for number, project_id in db.rows(_LARGE):
        body = db.value(_BODY, number, project_id)
        digest = hashlib.sha256(body).digest()[:16].hex()
        shared, emptied = (digest, project_id, body), (number, project_id, b"", digest)
        db.insert("bodies", "digest, project_id, body", [shared], "ON CONFLICT DO NOTHING")
        db.update("generators", "id, project_id", "body, shared_body", [emptied])
