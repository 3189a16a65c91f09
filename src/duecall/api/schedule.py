"""`/schedule`. It is the busiest call by far, so it is a bare ASGI handler."""

import re
from functools import lru_cache

from starlette.types import Receive, Scope, Send

from duecall.api.backend.access import Backend, unpack
from duecall.api.reading.decoding import from_text
from duecall.api.reading.incoming import fingerprint, read_body, read_query, split_headers
from duecall.api.replies import error_reply
from duecall.domain.forwarding import forwarded
from duecall.domain.ids import private_id, public_id
from duecall.domain.intake import METHODS_WITH_BODY, Intake
from duecall.errors import BadRequest, shown
from duecall.shapes.base import to_json, written
from duecall.shapes.policies import Retry
from duecall.shapes.triggers import Scheduled
from duecall.store.commands import Accepted, Call, Schedule

# The header for each field of an item, and of its `retry`.
FIELD_HEADERS = {
    "url": "ttr-url",
    "scheduledAt": "ttr-scheduled-at",
    "timezone": "ttr-timezone",
    "customKey": "ttr-custom-key",
    "title": "ttr-title",
    "tags": "ttr-tags",
    "runMissed": "ttr-run-missed",
    "expiresAt": "ttr-expires-at",
}
RETRY_HEADERS = {
    "strategy": "ttr-retry-strategy",
    "maxAttempts": "ttr-retry-max-attempts",
    "initialDelaySeconds": "ttr-retry-initial-delay",
    "maxDelaySeconds": "ttr-retry-max-delay",
    "jitter": "ttr-retry-jitter",
    "retryOn": "ttr-retry-on",
}
HEADERS = frozenset(
    {"ttr-api-key", "ttr-trigger-id", "ttr-idempotency-key"}
    | {*FIELD_HEADERS.values(), *RETRY_HEADERS.values()}
)
_ANY_RETRY_HEADER = frozenset(RETRY_HEADERS.values())
_JSON = (b"content-type", b"application/json")

# Tracers and proxies give these a new value on every try, also of the same request.
_PER_TRY = re.compile(
    rb"trace|span|b3|baggage|request-?(id|start|context)|correlation|^date$|retry"
    rb"|^(cf|cloudfront|fly|x-(amzn|amz-cf|azure|datadog|envoy|vercel))-|newrelic"
)


class ScheduleHandler:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._intake = Intake(backend.settings, backend.guard, FIELD_HEADERS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            call = await self._read(scope, receive)
            accepted = unpack(call.command, await self._backend.submit(call))
            body = to_json(scheduled(call.project_id, accepted))
        except Exception as error:
            await error_reply(error)(scope, receive, send)
            return
        headers = [_JSON, (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _read(self, scope: Scope, receive: Receive) -> Call:
        """Callers rely on this order: a missing header, the URL and tags, the key, the rest."""
        backend, intake, method = self._backend, self._intake, scope["method"]
        now = backend.clock.now()
        own, others = split_headers(scope["headers"], HEADERS)
        given = own.get
        key, url = given("ttr-api-key"), given("ttr-url")
        if not key or not url:
            raise BadRequest(f"{'ttr-url' if key else 'ttr-api-key'}: this header is required")
        if scope["query_string"]:
            read_query(scope["query_string"], ())
        origin = intake.origin(url)
        tags = intake.tags(own["ttr-tags"].split(",")) if "ttr-tags" in own else ()
        project_id = await backend.project_of(key.encode())

        headers, size = forwarded(others)
        draft = intake.draft(
            now,
            method=method,
            url=url,
            origin=origin,
            headers=headers,
            when=given("ttr-scheduled-at", "now"),
            timezone=given("ttr-timezone"),
            custom_key=given("ttr-custom-key"),
            tags=tags,
            title=given("ttr-title"),
            retry=None if _ANY_RETRY_HEADER.isdisjoint(own) else _retry(own),
            run_missed="ttr-run-missed" in own and _run_missed(own["ttr-run-missed"]),
            expires=given("ttr-expires-at"),
        )
        if (once := given("ttr-idempotency-key")) is not None:
            once = intake.name(once, "ttr-idempotency-key")
        intake.header_size(size)
        if method in METHODS_WITH_BODY:
            draft.attach(await read_body(others, receive, backend.settings.max_body_bytes))
        else:
            intake.method(method)

        trigger_id = given("ttr-trigger-id")
        command = Schedule(
            draft, None if trigger_id is None else private_id(project_id, trigger_id)
        )
        if once is None:
            return Call(project_id, command)
        del own["ttr-api-key"]
        same = sorted(
            (h for h in headers if not _PER_TRY.search(h[0])), key=lambda header: header[0]
        )
        asked = fingerprint(method, sorted(own.items()), same, draft.trigger.body_digest)
        return Call(project_id, command, once, asked)


def scheduled(project_id: int, accepted: Accepted) -> Scheduled:
    return Scheduled(
        public_id(project_id, accepted.id),
        written(accepted.scheduled_at),
        "reschedule" if accepted.edited else "schedule",
        accepted.kind,
        accepted.quota_remaining,
        accepted.status,
    )


def _retry(own: dict[str, str]) -> Retry:
    return _read_retry(*map(own.get, RETRY_HEADERS.values()))


@lru_cache(maxsize=256)
def _read_retry(*values: str | None) -> Retry:
    pairs = zip(RETRY_HEADERS, values, strict=True)
    fields = {name: value.lower() for name, value in pairs if value is not None}
    if fields.get("maxDelaySeconds") == "none":
        del fields["maxDelaySeconds"]
    return from_text(fields, Retry, RETRY_HEADERS)


def _run_missed(value: str) -> bool:
    if value.lower() not in ("true", "false"):
        raise BadRequest(f"ttr-run-missed: {shown(value)} is not true or false")
    return value.lower() == "true"
