"""One project during one transaction."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from duecall.domain.gate import Gatekeeper
from duecall.domain.generator import Generator
from duecall.domain.job import Job
from duecall.domain.policy import TagPolicies
from duecall.settings import Settings
from duecall.shapes.policies import Retry
from duecall.store.drivers.base import Database
from duecall.store.tables import policies, projects, running
from duecall.store.tables.declarations import Declarations
from duecall.store.tables.gates import Gates
from duecall.store.tables.generators import Generators
from duecall.store.tables.jobs import Jobs
from duecall.store.tables.queue import Queue
from duecall.store.tables.tallies import Tallies


class Ledger:
    """Operations change the objects that they find here, and later ones see those changes.

    `flush` writes them all with a few set-based statements. An operation that asks the database a
    question of its own flushes first.
    """

    def __init__(self, db: Database, project_id: int, now: int, settings: Settings) -> None:
        self.db, self.now, self.settings = db, now, settings
        self.project = projects.load(db, project_id)
        self._stored = projects.state(self.project)
        self.tallies = Tallies(db, project_id)
        self.queue = Queue(db, self.project, self.tallies)
        self.jobs = Jobs(db, self.project, self.queue, self.tallies)
        self.generators = Generators(db, project_id)
        self.gates = Gates(db, self.project)
        self.declarations = Declarations(db, project_id)

    @property
    def policies(self) -> TagPolicies:
        return policies.current(self.db, self.project)

    def retry_policy(self, own: Retry | None, tags: Iterable[str]) -> Retry:
        return self.policies.retry(own, tags, self.project.config.retry).policy

    def gatekeeper(self, room: int) -> Gatekeeper:
        in_flight = running.by_gate(self.db, self.project.id)
        hold_seconds, per_origin = self.project.config.hold_seconds, self.settings.max_per_origin
        return Gatekeeper(self.policies, hold_seconds, in_flight, room, per_origin, self.now)

    def next_id(self) -> int:
        return self.project.next_id(self.now)

    def load_ahead(self, keys: list[str], ids: list[int]) -> None:
        """Fetch, in a few queries, the triggers that operations are about to ask for one by one."""
        generators = self.generators.load_keys(keys) + self.generators.load(ids)
        self.jobs.load_keys(keys)
        jobs = self.jobs.load([*ids, *(g.pending_id for g in generators if g.pending_id)])
        self.generators.load_for(jobs)

    def trigger(self, number: int) -> Job | Generator | None:
        return self.jobs.get(number) or self.generators.get(number)

    def holder(self, key: str) -> Job | Generator | None:
        """The trigger that an edit by this key would change."""
        for generator in self.generators.under_key(key):
            return generator
        for job in self.jobs.under_key(key):
            if job.editable and job.triggered_by == "schedule" and not job.trigger.recurring:
                return job
        return None

    def key_held_by(self, trigger: Job | Generator) -> str | None:
        """An instance, or a job that was replayed, carries a key without holding it."""
        key = trigger.trigger.custom_key
        return key if key is not None and self.holder(key) is trigger else None

    @contextmanager
    def all_or_nothing(self, dry_run: bool) -> Iterator[None]:
        """Changes to triggers inside this are dropped if it raises, or is a dry run."""
        self.flush()
        keep = False
        try:
            yield
            keep = not dry_run
        finally:
            if keep:
                self.flush()
            else:
                self.jobs.forget()
                self.generators.forget()
                self.declarations.forget()

    def flush(self) -> None:
        self.jobs.flush(self.now)
        self.generators.flush()
        self.declarations.flush()
        self.gates.flush()

    def close(self) -> None:
        self.flush()
        self.tallies.flush()
        if (state := projects.state(self.project)) != self._stored:
            projects.save(self.db, self.project.id, state)
