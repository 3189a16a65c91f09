"""Adds the index of generators by tag, and fills it from the stored definitions."""

from contextlib import suppress

import msgspec

from duecall.store.drivers.base import Database

_SCHEMA = """
-- `status` is a copy of the generator's, so that finding the active ones reads no others.
CREATE TABLE generator_tags (
    id         BIGINT NOT NULL,
    project_id BIGINT NOT NULL,
    tag        TEXT NOT NULL,
    status     TEXT NOT NULL,
    PRIMARY KEY (id, project_id, tag),
    FOREIGN KEY (id, project_id) REFERENCES generators (id, project_id) ON DELETE CASCADE
) /* keyed */;
-- GET /generators?tag= and cancels by tag.
CREATE INDEX generator_tags_by_tag ON generator_tags (project_id, tag, status, (id + 0))
    WHERE status IS NOT NULL;
"""
_NEXT_GENERATORS = """
    SELECT id, project_id, status, definition FROM generators
    WHERE (id, project_id) > (?, ?) ORDER BY id, project_id LIMIT 1000
"""
_TAGS = slice(7, 8)
"""Where a packed trigger has its tags. A short one leaves them out."""


def upgrade(db: Database) -> None:
    db.define(_SCHEMA)
    number = project_id = 0
    while generators := db.rows(_NEXT_GENERATORS, number, project_id):
        rows = []
        for number, project_id, status, definition in generators:
            with suppress(msgspec.DecodeError):  # A damaged row must not stop the upgrade.
                for tags in msgspec.msgpack.decode(definition)[_TAGS]:
                    rows += [(number, project_id, tag, status) for tag in tags]
        db.insert("generator_tags", "id, project_id, tag, status", rows)
