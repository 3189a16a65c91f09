"""Reads a `/schedule` call, whatever carried it.

Callers rely on the order of the checks: a missing header, the URL and the tags, the API key, the
other headers, the body. So reading has three steps, and the transport looks up the key after the
first and receives the body after the second.
"""

from collections.abc import Iterable
from functools import lru_cache

from msgspec import Struct

from duecall.api.reading.decoding import from_text
from duecall.api.reading.incoming import RawHeaders, fingerprint, read_query, split_headers
from duecall.domain.forwarding import forwarded
from duecall.domain.guard import Guard
from duecall.domain.ids import private_id
from duecall.domain.intake import METHODS_WITH_BODY, Intake
from duecall.domain.trigger import Draft
from duecall.errors import BadRequest, shown
from duecall.settings import Settings
from duecall.shapes.policies import Retry
from duecall.store.commands import Call, Schedule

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


class Head(Struct, gc=False):
    """A call that has passed the checks which come before its API key is looked up."""

    api_key: bytes
    method: str
    now: int
    own: dict[str, str]
    """The `ttr-` headers, but for the API key."""
    others: RawHeaders
    origin: str
    tags: tuple[str, ...]


class UnfinishedCall(Struct, gc=False):
    """A call whose headers have passed every check, and which lacks only its body."""

    takes_body: bool
    """Whether the method has a body. If it has none, `finish` ignores what it is given."""
    head: Head
    draft: Draft
    project_id: int
    idempotency_key: str | None

    def finish(self, body: bytes) -> Call:
        """Returns the call for the writer. The transport has kept `body` within its limit."""
        draft, own, project_id = self.draft, self.head.own, self.project_id
        if body and self.takes_body:
            draft.attach(body)
        trigger_id = own.get("ttr-trigger-id")
        command = Schedule(
            draft, None if trigger_id is None else private_id(project_id, trigger_id)
        )
        if self.idempotency_key is None:
            return Call(project_id, command)
        # Other headers do not count, because platforms add fresh ones to each try of a call.
        trigger = draft.trigger
        content_type = [header for header in trigger.headers if header[0] == b"content-type"]
        asked = fingerprint(trigger.method, sorted(own.items()), content_type, trigger.body_digest)
        return Call(project_id, command, self.idempotency_key, asked)


class ScheduleReader:
    """Turns the parts of a `/schedule` request into a `Call`. Each step raises `DuecallError`."""

    def __init__(self, settings: Settings, guard: Guard) -> None:
        self._intake = Intake(settings, guard, FIELD_HEADERS)

    def read_head(
        self, method: str, query: bytes, headers: Iterable[tuple[bytes, bytes]], now: int
    ) -> Head:
        """Makes the checks that need no project. Header names must be in lowercase."""
        intake = self._intake
        own, others = split_headers(headers, HEADERS)
        key, url = own.pop("ttr-api-key", None), own.get("ttr-url")
        if not key or not url:
            raise BadRequest(f"{'ttr-url' if key else 'ttr-api-key'}: this header is required")
        if query:
            read_query(query, ())
        origin = intake.origin(url)
        tags = intake.tags(own["ttr-tags"].split(",")) if "ttr-tags" in own else ()
        return Head(key.encode(), method, now, own, others, origin, tags)

    def read_call(self, head: Head, project_id: int) -> UnfinishedCall:
        """Makes the other checks of the headers, once the API key has named a project."""
        intake, own, method = self._intake, head.own, head.method
        given = own.get
        headers, size = forwarded(head.others)
        draft = intake.draft(
            head.now,
            method=method,
            url=own["ttr-url"],
            origin=head.origin,
            headers=headers,
            when=given("ttr-scheduled-at", "now"),
            timezone=given("ttr-timezone"),
            custom_key=given("ttr-custom-key"),
            tags=head.tags,
            title=given("ttr-title"),
            retry=None if _ANY_RETRY_HEADER.isdisjoint(own) else _retry(own),
            run_missed="ttr-run-missed" in own and _run_missed(own["ttr-run-missed"]),
            expires=given("ttr-expires-at"),
        )
        if (idempotency_key := given("ttr-idempotency-key")) is not None:
            idempotency_key = intake.name(idempotency_key, "ttr-idempotency-key")
        intake.header_size(size)
        if not (takes_body := method in METHODS_WITH_BODY):
            intake.method(method)
        return UnfinishedCall(takes_body, head, draft, project_id, idempotency_key)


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
