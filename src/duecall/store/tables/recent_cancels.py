"""Remembers what was cancelled, so that a job that had already ended is not brought back.

A replay by filter puts dead jobs back in the queue some time after it chose them. A cancel in
between finds nothing that waits, and must stop them all the same.
"""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Literal

from duecall.domain.job import Job
from duecall.domain.project import Project
from duecall.store.drivers.base import Database

NameKind = Literal["id", "key", "tag"]


class RecentCancels:
    """A cancel is dated by the project's last id, which orders it exactly among other events."""

    def __init__(self, db: Database, project: Project) -> None:
        self._db, self._project = db, project
        self._unwritten: dict[str, int] = {}

    def add(self, kind: NameKind, value: str | int) -> None:
        """Notes a cancel, if a sweep may be running, which sets a timer."""
        project = self._project
        if project.timers_at is not None:
            self._unwritten[_name(kind, value)] = project.last_id

    def naming(self, jobs: Sequence[Job], since_id: int) -> set[int]:
        """Returns the ids of the jobs that a cancel has named since that id was given out."""
        if not jobs:
            return set()
        sql = "SELECT name, last_id FROM recent_cancels WHERE name IN ? AND project_id = ?"
        names = list({name for job in jobs for name in _names_of(job)})
        last_ids = dict(self._db.rows(sql, names, self._project.id)) | self._unwritten
        return {
            job.id
            for job in jobs
            if any(last_ids.get(name, 0) >= since_id for name in _names_of(job))
        }

    def flush(self, now: int) -> None:
        if self._unwritten:
            rows = [(name, self._project.id, last, now) for name, last in self._unwritten.items()]
            self._db.upsert("recent_cancels", "name, project_id", "last_id, cancelled_at", rows)
            self.forget()

    def forget(self) -> None:
        self._unwritten.clear()


def _names_of(job: Job) -> list[str]:
    names = [_name("id", job.id), *(_name("tag", tag) for tag in job.trigger.tags)]
    if job.trigger.custom_key is not None:
        names.append(_name("key", job.trigger.custom_key))
    return names


def _name(kind: NameKind, value: str | int) -> str:
    """Returns a digest, so that these rows hold no key or tag that might have to be erased."""
    return blake2b(f"{kind} {value}".encode(), digest_size=16).hexdigest()
