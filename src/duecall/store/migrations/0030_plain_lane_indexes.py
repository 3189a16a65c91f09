"""On PostgreSQL, takes uniqueness off the indexes of `lanes`. A project's lock provides it.

Each claim moves a lane, which adds a version of its row to every index. A unique index first reads
all the older versions, and those pile up while a long snapshot is open, as in `pg_dump`.
"""

from duecall.store.drivers.base import Database

_PLAIN_INDEXES = """
    ALTER TABLE lanes DROP CONSTRAINT IF EXISTS lanes_pkey;
    CREATE INDEX lanes_by_id ON lanes (id, project_id);
    DROP INDEX lanes_by_digest;
    CREATE INDEX lanes_by_digest ON lanes (digest, project_id) WHERE digest IS NOT NULL;
    -- Without a key or this, a table that is published for logical replication refuses updates.
    ALTER TABLE lanes REPLICA IDENTITY FULL;
"""


def upgrade(db: Database) -> None:
    if db.shared:
        db.define(_PLAIN_INDEXES)
