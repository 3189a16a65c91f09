"""The request that an attempt sends."""

import time
from importlib.metadata import version

from msgspec import Struct

from duecall.domain.attempt import Attempt, Claim
from duecall.domain.ids import public_id
from duecall.domain.signing import signature_headers
from duecall.domain.target import Authority, parse_authority, request_target, split_url
from duecall.domain.trigger import unpack_trigger
from duecall.shapes.base import written

USER_AGENT = f"duecall/{version('duecall')}".encode()

_NEVER_A_BODY = frozenset(("GET", "HEAD", "OPTIONS"))
_ALWAYS_A_BODY = frozenset(("POST", "PUT", "PATCH"))
_OURS = frozenset((b"duecall-trigger-id", b"duecall-attempt", b"duecall-scheduled-at"))
_OURS_IF_SIGNED = _OURS | {b"webhook-id", b"webhook-timestamp", b"webhook-signature"}


class OutgoingRequest(Struct, gc=False):
    method: str
    authority: Authority
    target: str
    """The path and query, as the request line has them."""
    headers: list[tuple[bytes, bytes]]
    """In order, with lowercase names. Only `Host` and `Content-Length` are added on the wire."""
    body: bytes | None
    """None goes without a `Content-Length`."""

    @property
    def url(self) -> str:
        """Without credentials or a fragment."""
        return self.authority.origin + self.target


def outgoing_request(claim: Claim, attempt: Attempt) -> OutgoingRequest:
    """A signature carries the system's time, since that is what the receiver compares it with."""
    trigger = unpack_trigger(attempt.definition)
    start, path_and_query = split_url(trigger.url)
    authority = parse_authority(start)
    method = trigger.method
    has_body = method in _ALWAYS_A_BODY or (attempt.body and method not in _NEVER_A_BODY)
    body = attempt.body if has_body else None

    headers = list(trigger.headers)
    names = dict(headers)
    ours = _OURS_IF_SIGNED if claim.secrets else _OURS
    if not ours.isdisjoint(names):
        headers = [header for header in headers if header[0] not in ours]
    if authority.basic_auth and b"authorization" not in names:
        headers.append((b"authorization", authority.basic_auth))
    if b"user-agent" not in names:
        headers.append((b"user-agent", USER_AGENT))
    job_id = public_id(claim.project_id, attempt.job_id).encode()
    headers += (
        (b"duecall-trigger-id", job_id),
        (b"duecall-attempt", b"%d" % attempt.number),
        (b"duecall-scheduled-at", str(written(attempt.scheduled_at)).encode()),
    )
    if claim.secrets:
        headers += signature_headers(claim.secrets, job_id, int(time.time()), body or b"")
    return OutgoingRequest(method, authority, request_target(path_and_query), headers, body)
