"""Reads the request that an item describes: its headers and its body."""

import re
from collections.abc import Mapping
from urllib.parse import urlencode

import msgspec

from duecall.api.reading.decoding import from_json
from duecall.domain.forwarding import CONNECTION_HEADERS
from duecall.domain.trigger import Headers
from duecall.errors import BadRequest, shown
from duecall.shapes.triggers import Item

_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_NOT_IN_A_VALUE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_SET_FOR_EACH_ATTEMPT = frozenset(
    f"{CONNECTION_HEADERS} duecall-trigger-id duecall-attempt duecall-scheduled-at".split()
)
# A fraction is read as its text, so that `1.10` goes into a form as it was written.
_read_form_fields = msgspec.json.Decoder(float_hook=str).decode


def request_of(item: Item) -> tuple[Headers, bytes]:
    """Returns the headers and the body to send. JSON is sent exactly as it was written."""
    headers = _headers(item.headers) if item.headers else ()
    written = bytes(item.body)
    if written in (b"", b"null"):
        return headers, item.body_base64 or b""
    if item.body_base64 is not None:
        raise BadRequest.at("body", "give at most one of body and bodyBase64")
    if written[:1] == b'"':
        return headers, from_json(written, str).encode()
    content_type = dict(headers).get(b"content-type")
    if content_type is None:
        return (*headers, (b"content-type", b"application/json")), written
    media_type = content_type.partition(b";")[0].strip().lower()
    if media_type.startswith(b"multipart/"):
        raise BadRequest.at("body", "a multipart body is given as a string or as bodyBase64")
    is_form = media_type == b"application/x-www-form-urlencoded"
    return headers, _form(written) if is_form else written


def _headers(given: Mapping[str, str | list[str]]) -> Headers:
    """Returns every header of an item. They are deliberate, so one that cannot go is refused."""
    pairs = []
    for written, values in given.items():
        if not _HEADER_NAME.fullmatch(written):
            raise BadRequest.at("headers", f"{shown(written)} is not a header's name")
        name, path = written.lower(), f"headers.{written[:100]}"
        if name.startswith("ttr-"):
            raise BadRequest.at(path, "it is never forwarded; use the item's fields")
        if name in _SET_FOR_EACH_ATTEMPT:
            raise BadRequest.at(path, "duecall decides this header for each attempt; leave it out")
        for value in [values] if isinstance(values, str) else values:
            if _NOT_IN_A_VALUE.search(value := value.strip(" \t")):
                raise BadRequest.at(path, "its value has a control character")
            pairs.append((name.encode(), value.encode()))
    return tuple(pairs)


def _form(written: bytes) -> bytes:
    """Returns a JSON object as a form. A list repeats its name, and `null` is left out."""
    try:
        fields = _read_form_fields(written)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise BadRequest.at("body", "a form is given as an object or as a string")
    pairs = []
    for name, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, dict | list):
                why = 'forms have no one way to nest values; write the full name, such as "a[b]"'
                raise BadRequest.at(f"body.{name[:100]}", why)
            if value is not None:
                pairs.append((name, str(value).lower() if isinstance(value, bool) else value))
    return urlencode(pairs).encode()
