"""Everything that touches the database. SQL lives here alone."""

from duecall.store.drivers import connect
from duecall.store.drivers.base import Database
from duecall.store.migrations import migrate


def open_database(location: str, *, create: bool = True) -> Database:
    """Connects to a SQLite file or a PostgreSQL URL, and brings its schema up to date."""
    db = connect(location, create=create)
    try:
        migrate(db)
    except BaseException:
        db.close()
        raise
    return db
