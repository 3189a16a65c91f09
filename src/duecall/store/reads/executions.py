"""Executions: those that have ended, merged with those in flight."""

from duecall.domain.ids import private_id, public_id
from duecall.domain.masking import mask_headers, mask_url, parse_header_lines
from duecall.domain.trigger import Trigger
from duecall.errors import NotFound
from duecall.shapes.base import Instant
from duecall.shapes.executions import Execution, ExecutionPage
from duecall.shapes.queries import ExecutionFilter, Paging
from duecall.store.drivers.base import Row
from duecall.store.ledger import Ledger
from duecall.store.reads.definitions import instant
from duecall.store.search import filters
from duecall.store.search.index_walk import page, read_cursor
from duecall.store.tables import jobs, running

_STARTED = "id, job_id, attempt, triggered_by, scheduled_at, started_at, timeout_ms"
_ENDED = (
    "status, connect_timeout_ms, finished_at, duration_ms, http_status, response_headers,"
    " response_body, error_kind, error_code, error_message, dead_at, replayed_at, next_attempt_at"
)


def list_executions(ledger: Ledger, wanted: ExecutionFilter, paging: Paging) -> ExecutionPage:
    db, project_id = ledger.db, ledger.project.id
    positions = filters.executions(project_id, wanted, ledger.now).newest(db, paging)
    between = filters.span(wanted, ledger.now)
    (before,) = (2**63,) if paging.cursor is None else read_cursor(paging.cursor, 1)
    positions += [
        (flight.id,)
        for flight in running.of_project(db, project_id)
        if flight.id < before and filters.matches_running(flight, wanted, between)
    ]
    ids, cursor = page(sorted(positions, reverse=True), paging)
    return ExecutionPage(_executions(ledger, ids), cursor)


def list_for_job(
    ledger: Ledger, job_id: str, wanted: ExecutionFilter, paging: Paging
) -> ExecutionPage:
    if ledger.jobs.get(private_id(ledger.project.id, job_id)) is None:
        raise NotFound("Job not found")
    wanted.job_id = job_id
    return list_executions(ledger, wanted, paging)


def get_execution(ledger: Ledger, execution_id: str) -> Execution:
    for execution in _executions(ledger, [private_id(ledger.project.id, execution_id)]):
        return execution
    raise NotFound("Execution not found")


def _executions(ledger: Ledger, ids: list[int]) -> list[Execution]:
    db, project_id = ledger.db, ledger.project.id
    sql = f"SELECT {_STARTED}, {_ENDED} FROM executions WHERE id IN ? AND project_id = ?"
    rows = db.rows(sql, ids, project_id)
    if len(rows) < len(ids):
        not_yet = ("running", ledger.settings.connect_timeout_ms, *[None] * 11)
        sql = f"SELECT {_STARTED} FROM running WHERE project_id = ? AND id + 0 IN ?"
        rows += [row + not_yet for row in db.rows(sql, project_id, ids)]
    triggers = {j.id: j.trigger for j in jobs.fetch(db, project_id, list({r[1] for r in rows}))}
    return [_execution(project_id, row, triggers[row[1]]) for row in sorted(rows, reverse=True)]


def _execution(project_id: int, row: Row, trigger: Trigger) -> Execution:
    number, job_id, attempt, triggered_by, scheduled_at, started_at, timeout_ms = row[:7]
    status, connect_timeout_ms, finished_at, duration_ms, http_status, headers, body = row[7:14]
    error_kind, error_code, error_message, dead_at, replayed_at, next_attempt_at = row[14:]
    url, answered = mask_url(trigger.url), http_status is not None
    if status == "failed" and error_message is None:
        error_message = f"HTTP {http_status} ({trigger.method} {url})"
    return Execution(
        id=public_id(project_id, number),
        job_id=public_id(project_id, job_id),
        custom_key=trigger.custom_key,
        method=trigger.method,
        url=url,
        attempt=attempt,
        status=status,
        triggered_by=triggered_by,
        scheduled_at=Instant.at(scheduled_at),
        started_at=Instant.at(started_at),
        finished_at=instant(finished_at),
        duration_ms=duration_ms,
        http_status=http_status,
        response_headers=mask_headers(parse_header_lines(headers or b"")) if answered else None,
        response_body=(body or b"").decode(errors="replace") if answered else None,
        error_kind=error_kind,
        error_code=error_code,
        error_message=error_message,
        is_dead_letter=dead_at is not None,
        replayed_at=instant(replayed_at),
        next_attempt_at=instant(next_attempt_at),
        connect_timeout_seconds=_seconds(connect_timeout_ms),
        timeout_seconds=_seconds(timeout_ms),
    )


def _seconds(ms: int) -> int | float:
    return ms / 1000 if ms % 1000 else ms // 1000
