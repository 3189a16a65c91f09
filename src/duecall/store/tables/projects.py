"""The rows of projects, and the operator's changes to them."""

from dataclasses import dataclass
from operator import attrgetter

import msgspec

from duecall.domain.alerts import PendingAlert
from duecall.domain.ids import new_project_id, public_id
from duecall.domain.project import Config, Project
from duecall.errors import BadRequest, Conflict, NotFound, shown
from duecall.shapes.projects import Plan
from duecall.store.accounts import keys
from duecall.store.drivers.base import Database, Row, names

_OPERATORS = "id, name, plan, custom_limit, is_operator"
_COUNTERS = "quota_used, quota_resets_at, last_id, policies_version, due_at, timers_at"
_WRITERS = f"config, pending_alert, {_COUNTERS}"
_counters = attrgetter(*names(_COUNTERS))
ACCOUNTS_LOCK = 1
"""Taken, in place of a project's lock, to change projects, keys or users."""

_pack = msgspec.msgpack.Encoder().encode
_unpack_config = msgspec.msgpack.Decoder(Config).decode
_unpack_pending_alert = msgspec.msgpack.Decoder(PendingAlert).decode


@dataclass(frozen=True)
class NewProject:
    number: int
    name: str
    api_key: str

    @property
    def id(self) -> str:
        return public_id(self.number, 0)


def load(db: Database, project_id: int) -> Project:
    rows = db.rows(f"SELECT {_OPERATORS}, {_WRITERS} FROM projects WHERE id = ?", project_id)
    if not rows:
        raise NotFound("Project not found")
    return _project(rows[0])


def load_all(db: Database) -> list[Project]:
    rows = db.rows(f"SELECT {_OPERATORS}, {_WRITERS} FROM projects ORDER BY name")
    return [_project(row) for row in rows]


def named(db: Database, name: str) -> Project:
    project_id = db.value("SELECT id FROM projects WHERE name = ?", _checked(name))
    if project_id is None:
        raise NotFound(f"There is no project named {shown(name)}")
    return load(db, project_id)


def _project(row: Row) -> Project:
    number, name, plan, limit, is_operator, config, pending_alert, *counters = row
    config, pending_alert = _unpack_config(config), _unpack_pending_alert(pending_alert)
    return Project(number, name, plan, limit, bool(is_operator), config, pending_alert, *counters)


def state(project: Project) -> Row:
    """The part of a project's row that the writer owns."""
    return (_pack(project.config), _pack(project.pending_alert), *_counters(project))


def save(db: Database, project_id: int, state: Row) -> None:
    db.update("projects", "id", _WRITERS, [(project_id, *state)])


def ids(db: Database) -> list[int]:
    return [number for (number,) in db.rows("SELECT id FROM projects")]


def due_times(db: Database, until: int) -> list[Row]:
    """The id, `due_at` and `timers_at` of each project that has something to do by then."""
    sql = "SELECT id, due_at, timers_at FROM projects WHERE due_at <= ? OR timers_at <= ?"
    return db.rows(sql, until, until)


def create_project(
    db: Database, name: str, plan: Plan | None = None, limit: int | None = None
) -> NewProject:
    with db.writing([ACCOUNTS_LOCK]):
        return add_project(db, name, plan, limit)


def create_first_project(db: Database) -> NewProject | None:
    """The operator's own project, unless the database has one."""
    with db.writing([ACCOUNTS_LOCK]):
        return None if _any(db) else add_project(db, "default", "flex", None)


def add_project(db: Database, name: str, plan: Plan | None, limit: int | None) -> NewProject:
    """In the caller's transaction. The first project is the operator's own."""
    name, number = _checked(name), new_project_id()
    row = (
        number,
        name,
        plan or "free",
        limit,
        not _any(db),
        _pack(Config()),
        _pack(PendingAlert()),
    )
    db.insert(
        "projects", f"{_OPERATORS}, config, pending_alert", [row], "ON CONFLICT (name) DO NOTHING"
    )
    if named(db, name).id != number:
        raise Conflict(f"There is already a project named {shown(name)}")
    return NewProject(number, name, keys.add(db, number, "first key").key)


def set_plan(db: Database, project_id: int, plan: Plan, limit: int | None) -> None:
    db.update("projects", "id", "plan, custom_limit", [(project_id, plan, limit)])


def _any(db: Database) -> bool:
    return db.value("SELECT 1 FROM projects LIMIT 1") is not None


def _checked(name: str) -> str:
    name = name.strip()
    if not 0 < len(name) <= 256 or not name.isprintable():
        raise BadRequest(f"A project's name has 1 to 256 printable characters, not {shown(name)}")
    return name
