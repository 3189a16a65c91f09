"""A target's response as people read it: its body as text, and what its status means."""

from email.message import Message
from io import BytesIO

from msgspec import Struct
from urllib3 import HTTPResponse
from urllib3.exceptions import DecodeError

from duecall.domain.masking import mask_url
from duecall.domain.trigger import Headers

_LONGEST_LOCATION = 500


class BodyText(Struct):
    text: str
    truncated: bool
    """Decompressed, the body was longer than the limit."""


def body_text(headers: Headers, body: bytes, limit: int) -> BodyText:
    """Returns a body, or the start of one, decompressed and read in its declared charset.

    At most `limit` bytes are decompressed, so a small body that unpacks to a huge one costs no
    more. A coding or a charset that does not work is ignored.
    """
    content, truncated = body, False
    limit = max(limit, len(body))
    if (plain := decompressed(headers, body, limit + 1)) is not None:
        content, truncated = plain[:limit], len(plain) > limit
    declared = Message()
    declared["content-type"] = next(iter(_values(headers, b"content-type")), "")
    try:
        text = content.decode(declared.get_content_charset("utf-8"), errors="replace")
        text.encode()  # some of Python's codecs give lone surrogates, which JSON cannot carry
    except (LookupError, ValueError):
        text = content.decode(errors="replace")
    return BodyText(text, truncated)


def decompressed(headers: Headers, body: bytes, most: int) -> bytes | None:
    """Returns the first `most` bytes of a body's content, or None if its coding does not work."""
    named = ",".join(_values(headers, b"content-encoding")).lower().replace(",", " ").split()
    if not (codings := [coding for coding in named if coding != "identity"]):
        return body[:most]
    if not set(codings).issubset(HTTPResponse.CONTENT_DECODERS):
        return None
    coded = {"content-encoding": ",".join(codings)}
    try:
        return HTTPResponse(BytesIO(body), coded, preload_content=False).read(most)
    except DecodeError:
        return None


def status_message(status: int, headers: Headers) -> str:
    """Returns why a response with this status failed its attempt."""
    locations = _values(headers, b"location")
    if not 300 <= status <= 399 or not locations:
        return f"HTTP {status}"
    location = printable(mask_url(locations[0])[:_LONGEST_LOCATION])
    return f"HTTP {status} to {location}; redirects are not followed"


def printable(text: str) -> str:
    """Replaces the characters with which a target could garble a log or a terminal."""
    return "".join(each if each.isprintable() else "\ufffd" for each in text)


def _values(headers: Headers, name: bytes) -> list[str]:
    return [value.decode(errors="replace") for key, value in headers if key == name]
