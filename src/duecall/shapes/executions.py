"""Attempts, as callers see them."""

from typing import Literal

from duecall.shapes.base import Id, Input, Instant, Shape

ExecutionStatus = Literal["running", "succeeded", "failed"]
TriggeredBy = Literal["schedule", "retry", "replay"]
ErrorKind = Literal[
    "dns",
    "connect_timeout",
    "connection_refused",
    "unreachable",
    "tls",
    "connection_reset",
    "timeout",
    "protocol",
    "body_read",
    "invalid_request",
    "unknown",
]


class Execution(Shape, kw_only=True):
    id: Id
    job_id: Id
    custom_key: str | None
    method: str
    url: str
    attempt: int
    status: ExecutionStatus
    triggered_by: TriggeredBy
    scheduled_at: Instant
    started_at: Instant
    finished_at: Instant | None
    duration_ms: int | None
    http_status: int | None
    response_headers: dict[str, str | list[str]] | None
    response_body: str | None
    response_body_truncated: bool
    response_body_base64: str | None
    error_kind: ErrorKind | None
    error_code: str | None
    error_message: str | None
    is_dead_letter: bool
    replayed_at: Instant | None
    next_attempt_at: Instant | None
    connect_timeout_seconds: int | float
    timeout_seconds: int | float
    credential: str | None = None


class ExecutionPage(Shape):
    executions: list[Execution]
    next_cursor: str | None


class ManualAttempt(Input):
    triggered_by: Literal["retry", "replay"] = "retry"
    execution_id: str | None = None
    """The dead letter that is meant. If it has been replayed already, the call is a 409."""


class Ok(Shape):
    ok: bool
