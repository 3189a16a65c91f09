"""Fills `generator_tags` from the stored definitions."""

from contextlib import suppress

import msgspec

from duecall.store.drivers.base import Database

_NEXT_GENERATORS = """
    SELECT id, project_id, status, definition FROM generators
    WHERE (id, project_id) > (?, ?) ORDER BY id, project_id LIMIT 1000
"""
_TAGS = slice(7, 8)
"""Where a packed trigger has its tags. A short one leaves them out."""


def upgrade(db: Database) -> None:
    number = project_id = 0
    while generators := db.rows(_NEXT_GENERATORS, number, project_id):
        rows = []
        for number, project_id, status, definition in generators:
            with suppress(msgspec.DecodeError):  # A damaged row must not stop the upgrade.
                for tags in msgspec.msgpack.decode(definition)[_TAGS]:
                    rows += [(number, project_id, tag, status) for tag in tags]
        db.insert("generator_tags", "id, project_id, tag, status", rows)
