"""API keys. One is shown once; only its digest is kept, which is enough for 192 random bits."""

import hashlib
import secrets
import time

from duecall.domain.ids import created_at, first_id_at, private_id, public_id
from duecall.errors import NotFound
from duecall.shapes.base import Instant
from duecall.shapes.projects import Key, NewKey
from duecall.store.drivers.base import Database


def _digest(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()


def project_of(db: Database, key: bytes) -> int | None:
    """Returns the id of the project that a key opens, if any."""
    found: int | None = db.value("SELECT project_id FROM api_keys WHERE digest = ?", _digest(key))
    return found


def generate() -> str:
    """Returns a random key, which opens nothing until it is added."""
    return f"ttr_{secrets.token_hex(24)}"


def add(db: Database, project_id: int, name: str | None, key: str | None = None) -> NewKey:
    """Gives a project `key`, or else a random one."""
    key = key or generate()
    last = db.value("SELECT max(id) FROM api_keys WHERE project_id = ?", project_id) or 0
    key_id = max(first_id_at(time.time_ns() // 1_000_000), last + 1)
    row = (_digest(key.encode()), project_id, key_id, name, key[:10])
    db.insert("api_keys", "digest, project_id, id, name, prefix", [row])
    return NewKey(public_id(project_id, key_id), name, key[:10], _created(key_id), key)


def listed(db: Database, project_id: int) -> list[Key]:
    """Returns a project's keys, newest first."""
    sql = "SELECT id, name, prefix FROM api_keys WHERE project_id = ? ORDER BY id DESC"
    return [
        Key(public_id(project_id, key_id), name, prefix, _created(key_id))
        for key_id, name, prefix in db.rows(sql, project_id)
    ]


def revoke(db: Database, project_id: int, key_id: str) -> None:
    sql = "DELETE FROM api_keys WHERE project_id = ? AND id = ? RETURNING id"
    if not db.rows(sql, project_id, private_id(project_id, key_id)):
        raise NotFound("Key not found")


def revoke_all(db: Database, project_id: int) -> None:
    db.rows("DELETE FROM api_keys WHERE project_id = ?", project_id)


def _created(key_id: int) -> Instant:
    return Instant.at(created_at(key_id))
