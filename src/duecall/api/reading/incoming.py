"""The parts of a call that every endpoint reads alike."""

import asyncio
import hashlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from urllib.parse import parse_qsl

import msgspec
from starlette.types import Receive

from duecall.api.reading.decoding import unknown
from duecall.errors import BadRequest, PayloadTooLarge

RawHeaders = list[tuple[bytes, bytes]]

_MOST_DISCARDED = 128 << 20
_SEND_UTF_8 = (
    "Some clients write header text as Latin-1; give them its UTF-8 bytes, "
    'as in Node\'s Buffer.from(text).toString("latin1")'
)


def split_headers(
    headers: Iterable[tuple[bytes, bytes]], known: Collection[str]
) -> tuple[dict[str, str], RawHeaders]:
    """The `ttr-` headers as text, and the others as they are."""
    own: dict[str, str] = {}
    others = []
    for header in headers:
        if header[0][:4] not in (b"ttr-", b"ttr_"):
            others.append(header)
            continue
        name = header[0].decode("latin-1")
        if name not in known:
            raise unknown("header", name, known)
        try:
            value = header[1].decode()
        except UnicodeDecodeError:
            raise BadRequest(f"{name}: its value is not UTF-8. {_SEND_UTF_8}") from None
        if own.setdefault(name, value) != value:
            if name != "ttr-tags":
                raise BadRequest(f"{name}: it was sent twice, with different values")
            own[name] += f",{value}"
    return own, others


def read_query(query: bytes, known: Collection[str]) -> dict[str, str]:
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise BadRequest("The query is not UTF-8") from None
    values: dict[str, str] = {}
    for name, value in pairs:
        if name not in known:
            raise unknown("query parameter", name, known)
        if values.setdefault(name, value) != value:
            raise BadRequest(f"{name}: it was given twice, with different values")
    return values


async def read_body(headers: RawHeaders, receive: Receive, most: int) -> bytes:
    """A body that says it is too large is refused before any of it is read."""
    stated = None
    for name, value in headers:
        if name == b"content-length":
            stated = int(value)
        elif name == b"transfer-encoding" and value.lower() != b"chunked":
            raise BadRequest("body: the only Transfer-Encoding that can be read is chunked")
    chunks: list[bytes] = []
    size, more = 0, True
    while more and max(size, stated or 0) <= most:
        message = await receive()
        chunks.append(message.get("body", b""))
        size, more = size + len(chunks[-1]), message.get("more_body", False)
    if max(size, stated or 0) > most:
        if more and (b"connection", b"close") in headers:
            await _discard(receive, _MOST_DISCARDED)
        raise PayloadTooLarge(f"body: it has over {most:,} bytes, the most that is accepted")
    if message["type"] != "http.request" or stated not in (None, size):
        raise BadRequest("body: it ended before all of it had arrived")
    return b"".join(chunks)


async def _discard(receive: Receive, most: int) -> None:
    """Closing on unread input resets the connection, and the caller would never see the refusal."""
    with suppress(TimeoutError):
        async with asyncio.timeout(1):
            while most > 0 and (message := await receive()).get("more_body"):
                most -= len(message["body"])


def fingerprint(*parts: object) -> bytes:
    """Tells a repeated call from another that reuses its idempotency key."""
    return hashlib.sha256(msgspec.msgpack.encode(parts)).digest()[:16]
