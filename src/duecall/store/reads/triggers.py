"""Jobs and generators."""

from typing import Any

from duecall.domain import job as domain
from duecall.domain.gate import project_room, waiting_on
from duecall.domain.ids import private_id, public_id
from duecall.domain.masking import mask_headers, mask_url
from duecall.errors import NotFound
from duecall.shapes.base import Instant
from duecall.shapes.queries import GeneratorFilter, JobFilter, Paging
from duecall.shapes.triggers import Definition, Generator, GeneratorPage, Job, JobPage, WaitingOn
from duecall.store import filters, generators, jobs
from duecall.store.ledger import Ledger
from duecall.store.reads.stats import totals
from duecall.store.search import page
from duecall.store.tallies import STATUS

_RARE = 10_000


def list_jobs(ledger: Ledger, wanted: JobFilter, paging: Paging) -> JobPage:
    search = filters.jobs(ledger.project.id, wanted, ledger.now, _rare(ledger, wanted))
    ids, cursor = page(search.newest(ledger.db, paging), paging)
    return JobPage(_jobs(ledger, ids), cursor)


def _rare(ledger: Ledger, wanted: JobFilter) -> filters.Rare:
    if wanted.tag is None:
        return None
    if wanted.status and totals(ledger, STATUS)[wanted.status] < _RARE:
        return "status"
    if wanted.from_ is None and wanted.to is None:
        return None
    sql = "SELECT count(*) FROM (SELECT 1 FROM job_tags WHERE project_id = ? AND tag = ? LIMIT ?) g"
    return "tag" if ledger.db.value(sql, ledger.project.id, wanted.tag, _RARE) < _RARE else None


def get_job(ledger: Ledger, job_id: str) -> Job:
    number = private_id(ledger.project.id, job_id)
    for job in _jobs(ledger, [number]):
        _add_body(ledger, job, "jobs", number)
        return job
    raise NotFound("Job not found")


def list_generators(ledger: Ledger, wanted: GeneratorFilter, paging: Paging) -> GeneratorPage:
    search = filters.generators(ledger.project.id, wanted)
    ids, cursor = page(search.newest(ledger.db, paging), paging)
    return GeneratorPage(_generators(ledger, ids), cursor)


def get_generator(ledger: Ledger, generator_id: str) -> Generator:
    number = private_id(ledger.project.id, generator_id)
    for generator in _generators(ledger, [number]):
        _add_body(ledger, generator, "generators", number)
        return generator
    raise NotFound("Generator not found")


def instant(ms: int | None) -> Instant | None:
    return None if ms is None else Instant.at(ms)


def _jobs(ledger: Ledger, ids: list[int]) -> list[Job]:
    project_id = ledger.project.id
    by_id = {job.id: job for job in jobs.fetch(ledger.db, project_id, ids)}
    found = [by_id[number] for number in ids if number in by_id]
    due = {job.id: job.lane_id for job in found if job.waiting and job.due_at <= ledger.now}
    reasons = _reasons(ledger, list(set(due.values())))
    return [
        Job(
            **_definition(ledger, job),
            status=job.shown_status,
            scheduled_at=Instant.at(job.scheduled_at),
            next_attempt_at=Instant.at(job.due_at) if job.waiting else None,
            expires_at=instant(job.expires_at),
            finished_at=instant(job.finished_at),
            attempts=job.attempts + job.running,
            generator_id=public_id(project_id, job.generator_id) if job.generator_id else None,
            waiting_on=reasons[job.lane_id] if job.id in due else None,
        )
        for job in found
    ]


def _reasons(ledger: Ledger, lane_ids: list[int]) -> dict[int, WaitingOn]:
    if not lane_ids:
        return {}
    lanes = ledger.queue.lanes(lane_ids)
    keeper = ledger.gatekeeper(project_room(ledger.settings.max_in_flight, 0))
    gates = ledger.gates.load(name for lane in lanes for name in keeper.gates_of(lane))
    return {lane.id: waiting_on(keeper, lane, gates) for lane in lanes}


def _generators(ledger: Ledger, ids: list[int]) -> list[Generator]:
    db, project_id = ledger.db, ledger.project.id
    found = sorted(generators.fetch(db, project_id, ids, bodies=False), key=lambda g: -g.id)
    pending = jobs.fetch(db, project_id, [g.pending_id for g in found if g.pending_id])
    times = {job.generator_id: job.scheduled_at for job in pending}
    return [
        Generator(
            **_definition(ledger, g),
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


def _next_five(generator: domain.Generator, pending_at: int, now: int) -> list[Instant]:
    after = pending_at if generator.trigger.run_missed else max(pending_at, now)
    end = generator.trigger.expires_at
    times = [pending_at, *generator.cron.upcoming(after, 4)]
    return [Instant.at(at) for at in times if end is None or at < end]


def _definition(ledger: Ledger, of: domain.Job | domain.Generator) -> dict[str, Any]:
    trigger, project = of.trigger, ledger.project
    return {
        "id": public_id(project.id, of.id),
        "custom_key": trigger.custom_key,
        "title": trigger.title,
        "tags": trigger.tags,
        "method": trigger.method,
        "url": mask_url(trigger.url),
        "headers": mask_headers(trigger.headers),
        "retry": trigger.retry,
        "applied_retry": ledger.policies.retry(trigger.retry, trigger.tags, project.config.retry),
        "created_at": Instant.at(of.created_at),
    }


def _add_body(ledger: Ledger, shape: Definition, table: str, number: int) -> None:
    sql = f"SELECT body FROM {table} WHERE id = ? AND project_id = ?"
    body: bytes = ledger.db.value(sql, number, ledger.project.id)
    try:
        shape.body = body.decode()
    except UnicodeDecodeError:
        shape.body_base64 = body
