"""Reads generators as the API shows them."""

from duecall.domain.generator import Generator as StoredGenerator
from duecall.domain.ids import private_id, public_id
from duecall.errors import NotFound
from duecall.shapes.base import Instant
from duecall.shapes.queries import GeneratorFilter, Paging
from duecall.shapes.triggers import Generator, GeneratorPage
from duecall.store.ledger import Ledger
from duecall.store.reads.definitions import add_body, definition_fields, instant
from duecall.store.search import filters
from duecall.store.search.index_walk import page
from duecall.store.tables import generators, jobs


def list_generators(ledger: Ledger, wanted: GeneratorFilter, paging: Paging) -> GeneratorPage:
    search = filters.generators(ledger.project.id, wanted)
    ids, cursor = page(search.newest(ledger.db, paging), paging)
    return GeneratorPage(_generators(ledger, ids), cursor)


def get_generator(ledger: Ledger, generator_id: str) -> Generator:
    number = private_id(ledger.project.id, generator_id)
    for generator in _generators(ledger, [number]):
        add_body(ledger, generator, "generators", number)
        return generator
    raise NotFound("Generator not found")


def _generators(ledger: Ledger, ids: list[int]) -> list[Generator]:
    db, project_id = ledger.db, ledger.project.id
    found = sorted(generators.fetch(db, project_id, ids, bodies=False), key=lambda g: -g.id)
    pending = jobs.fetch(db, project_id, [g.pending_id for g in found if g.pending_id])
    times = {job.generator_id: job.scheduled_at for job in pending}
    return [
        Generator(
            **definition_fields(ledger, g),
            status=g.status,
            cron=g.cron.expression,
            timezone=g.cron.timezone,
            run_missed=g.trigger.run_missed,
            expires_at=g.trigger.expires,
            scheduled_at=instant(times.get(g.id)),
            pending_job_id=public_id(project_id, g.pending_id) if g.pending_id else None,
            next=_next_five(g, times[g.id], ledger.now) if g.id in times else [],
        )
        for g in found
    ]


def _next_five(generator: StoredGenerator, pending_at: int, now: int) -> list[Instant]:
    after = pending_at if generator.trigger.run_missed else max(pending_at, now)
    end = generator.trigger.expires_at
    times = [pending_at, *generator.cron.upcoming(after, 4)]
    return [Instant.at(at) for at in times if end is None or at < end]
