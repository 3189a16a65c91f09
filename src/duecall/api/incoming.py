"""The parts of a call that every endpoint reads alike."""

import hashlib
from collections.abc import Collection, Iterable
from urllib.parse import parse_qsl

import msgspec
from starlette.types import Receive

from duecall.api.decoding import unknown
from duecall.errors import BadRequest, PayloadTooLarge

RawHeaders = list[tuple[bytes, bytes]]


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
            raise BadRequest(f"{name}: its value is not UTF-8") from None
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
    size = 0
    for name, value in headers:
        if name == b"content-length":
            size = int(value)
        elif name == b"transfer-encoding" and value.lower() != b"chunked":
            raise BadRequest("body: the only Transfer-Encoding that can be read is chunked")
    chunks: list[bytes] = []
    received = 0
    while size <= most:
        message = await receive()
        if message["type"] != "http.request":
            raise BadRequest("body: the connection closed before its end")
        chunks.append(message["body"])
        received += len(message["body"])
        size = max(size, received)
        if size <= most and not message["more_body"]:
            return b"".join(chunks)
    raise PayloadTooLarge(f"body: it has over {most:,} bytes, the most that is accepted")


def fingerprint(*parts: object) -> bytes:
    """Tells a repeated call from another that reuses its idempotency key."""
    return hashlib.sha256(msgspec.msgpack.encode(parts)).digest()[:16]
