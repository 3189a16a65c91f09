"""The schema, as numbered SQL files. A released file never changes: add the next one."""

from importlib.resources import files

from duecall.errors import Conflict, Unavailable
from duecall.store.drivers.base import Database

_SCHEMA_LOCK = 0
_LOCK_TRIES = 30


def scripts() -> list[str]:
    found = sorted((f for f in files(__name__).iterdir() if f.name.endswith(".sql")), key=str)
    return [file.read_text("utf-8") for file in found]


def migrate(db: Database) -> None:
    """Bring a database up to date, in one transaction. Of nodes that start together, one does."""
    known = scripts()
    with db.reading():
        if _format(db, len(known)) == len(known):
            return
    for tries_left in reversed(range(_LOCK_TRIES)):
        locked = False
        try:
            with db.writing([_SCHEMA_LOCK]):
                locked = True
                _upgrade(db, known)
            return
        except Unavailable:
            if locked or not tries_left or not db.shared:
                raise


def _upgrade(db: Database, known: list[str]) -> None:
    current = _format(db, len(known))
    if not current:
        db.define("CREATE TABLE duecall_format (version BIGINT PRIMARY KEY)")
    for version, script in enumerate(known[current:], current + 1):
        db.define(script)
        db.rows("INSERT INTO duecall_format (version) VALUES (?)", version)


def _format(db: Database, newest: int) -> int:
    tables = db.tables()
    if "duecall_format" not in tables:
        if tables:
            raise Conflict(
                f"The database holds another program's tables, such as {min(tables)}. "
                "Give duecall a database, or on PostgreSQL a schema, of its own."
            )
        return 0
    version: int = db.value("SELECT max(version) FROM duecall_format")
    if version > newest:
        raise Conflict(
            f"The database has format {version}, which is newer than this duecall's {newest}. "
            "Upgrade duecall."
        )
    return version
