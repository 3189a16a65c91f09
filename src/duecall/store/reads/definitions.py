"""The fields that jobs and generators have in common in a reply."""

from typing import Any

from duecall.domain.generator import Generator as StoredGenerator
from duecall.domain.ids import public_id
from duecall.domain.job import Job as StoredJob
from duecall.domain.masking import mask_headers, mask_url
from duecall.shapes.base import Instant
from duecall.shapes.triggers import Definition
from duecall.store.ledger import Ledger


def instant(ms: int | None) -> Instant | None:
    return None if ms is None else Instant.at(ms)


def definition_fields(ledger: Ledger, of: StoredJob | StoredGenerator) -> dict[str, Any]:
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


def add_body(ledger: Ledger, shape: Definition, table: str, number: int) -> None:
    sql = f"SELECT body FROM {table} WHERE id = ? AND project_id = ?"
    body: bytes = ledger.db.value(sql, number, ledger.project.id)
    try:
        shape.body = body.decode()
    except UnicodeDecodeError:
        shape.body_base64 = body
