"""Keeps a large JSON body of triggers from taking the worker's memory or its event loop."""

import asyncio
import codecs
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from duecall.api.reading.decoding import entry_from_json
from duecall.errors import BadRequest, PayloadTooLarge
from duecall.settings import KIB, MIB, Settings

T = TypeVar("T")

_READ_AT_ONCE_BYTES = 2 * KIB
_ENTRY_AT_ONCE_BYTES = 64 * KIB
_BYTES_OF_AN_ESCAPE = 6
"""JSON may write one byte as `\\u0000`."""


async def read_lists(body: bytes, settings: Settings, read: Callable[[], T]) -> T:
    """Returns what `read` makes of the body. Unless the body is tiny, it runs in a thread."""

    def check_and_read() -> T:
        if len(body) > MIB:
            _check_sizes(body, settings)
        return read()

    return read() if len(body) <= _READ_AT_ONCE_BYTES else await asyncio.to_thread(check_and_read)


async def read_entry(body: bytes, settings: Settings, shape: type[T]) -> T:
    """Returns a body that is one item or patch. Unless it is small, it is read in a thread."""
    if len(body) > (most := _largest_entry(settings)):
        raise PayloadTooLarge.at("body", f"it has over {most:,} bytes")
    read = partial(entry_from_json, Raw(body.removeprefix(codecs.BOM_UTF8).strip()), shape, "body")
    return read() if len(body) <= _ENTRY_AT_ONCE_BYTES else await asyncio.to_thread(read)


def _largest_entry(settings: Settings) -> int:
    """Returns how many bytes of JSON the largest trigger that is accepted can take."""
    text = settings.max_body_bytes + settings.max_header_bytes + settings.max_url_bytes
    return _BYTES_OF_AN_ESCAPE * text + MIB


def _check_sizes(body: bytes, settings: Settings) -> None:
    """Refuses a list that is too long or an entry that is too large, without decoding either.

    Decoded, a body of tiny values takes thirty times its size.
    """
    try:
        outline = _outline_decoder(settings.max_items).decode(body.removeprefix(codecs.BOM_UTF8))
    except msgspec.ValidationError as error:
        if "at most length" not in str(error):
            raise BadRequest.at("body", error) from None
        why = f"it has over {settings.max_items:,} items, the most that is accepted"
        raise PayloadTooLarge.at("body", why) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return  # The reader meets the same fault, and explains it.
    most = _largest_entry(settings)
    for name, entries in msgspec.structs.asdict(outline).items():
        if isinstance(entries, Raw) and len(entries) > MIB:
            raise PayloadTooLarge.at(name, f"it has over {MIB:,} bytes")
        if isinstance(entries, msgspec.Struct):
            for position, entry in enumerate(msgspec.structs.astuple(entries)):
                if len(entry) > most:
                    raise PayloadTooLarge.at(f"{name}[{position}]", f"it has over {most:,} bytes")


@cache
def _outline_decoder(most_items: int) -> msgspec.json.Decoder[Any]:
    """Returns a decoder of either call that leaves entries unread, and stops after `most_items`.

    msgspec checks a list's `max_length` only once it has built the list. A struct that is written
    as an array has a fixed number of places, and fails at the first entry too many.
    """
    places = [(f"entry_{n}", Raw, Raw()) for n in range(most_items)]
    entries: Any = msgspec.defstruct("Entries", places, array_like=True, forbid_unknown_fields=True)
    fields: list[Any] = [
        (n, entries | None, None) for n in ("upserts", "cancels", "moves", "items", "mayCancel")
    ]
    fields += [("scope", str | None, None), ("dryRun", bool | None, None)]
    fields += [(name, Raw, Raw()) for name in ("retryPolicy", "tagPolicies")]
    return msgspec.json.Decoder(msgspec.defstruct("Outline", fields, forbid_unknown_fields=True))
