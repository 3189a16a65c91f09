"""For receivers: checks a Standard Webhooks signature, on a body of any bytes."""

import hmac
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Protocol

from duecall.errors import Unauthorized

_HEADERS = ("webhook-id", "webhook-timestamp", "webhook-signature")


class InvalidSignature(Unauthorized):
    """The request is not signed with any of the secrets, was altered, or is too old."""


class _Headers(Protocol):
    def items(self) -> Iterable[tuple[str, str]]: ...


def verify(
    body: bytes,
    headers: _Headers,
    secret: str | Iterable[str],
    *,
    tolerance: timedelta = timedelta(minutes=5),
    now: datetime | None = None,
) -> str:
    """Raises `InvalidSignature` unless duecall sent this body within `tolerance` of now.

    Give the body as it arrived, before any parsing. Returns the job's id, which is the same on
    every attempt.
    """
    keys = [_key(text) for text in ([secret] if isinstance(secret, str) else secret)]
    found = {name.lower(): value for name, value in headers.items()}
    for name in _HEADERS:
        if not found.get(name, "").isascii() or not found.get(name):
            raise InvalidSignature(f"The request has no readable {name} header.")
    job_id, timestamp, signatures = (found[name] for name in _HEADERS)
    if not re.fullmatch(r"\d{1,12}", timestamp):
        raise InvalidSignature("webhook-timestamp is not a number of seconds.")

    signed = f"{job_id}.{timestamp}.".encode() + body
    expected = [f"v1,{b64encode(hmac.digest(key, signed, 'sha256')).decode()}" for key in keys]
    if not any(hmac.compare_digest(a, b) for a in expected for b in signatures.split()):
        raise InvalidSignature("No signature matches: the secret is wrong or the body was changed.")
    age = (now or datetime.now(UTC)).timestamp() - int(timestamp)
    if abs(age) > tolerance.total_seconds():
        raise InvalidSignature(f"The signature's time is {abs(age):.0f} s from now.")
    return job_id


def _key(secret: str) -> bytes:
    try:
        key = b64decode(secret.strip().removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if not key:  # Anyone can sign with the empty key of an unset variable.
        raise ValueError("A signing secret is whsec_ followed by base64.")
    return key
