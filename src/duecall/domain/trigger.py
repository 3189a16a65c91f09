"""What a caller schedules."""

import msgspec
from msgspec import Struct

from duecall.shapes.policies import Retry

Headers = tuple[tuple[bytes, bytes], ...]


class Trigger(Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    """A trigger's definition, all but its body.

    It is stored as a MessagePack array, so the order of the fields is part of the database's
    format: new ones go last, with a default.
    """

    method: str
    url: str
    """As written: absolute, without spaces or control characters."""
    origin: str
    """`scheme://host[:port]`: lowercase, in ASCII, without a default port or credentials."""
    headers: Headers
    """The forwarded ones, in order, with lowercase names."""
    when: str
    """As written: an instant, `now | add ...` or `cron(...)`."""
    recurring: bool = False
    custom_key: str | None = None
    tags: tuple[str, ...] = ()
    title: str | None = None
    retry: Retry | None = None
    timezone: str | None = None
    run_missed: bool = False
    expires: str | None = None
    """As written."""
    expires_at: int | None = None
    """What `expires` means, unless it counts from each job's scheduled time."""


class Draft(Struct, array_like=True, gc=False):
    """A trigger that passed every check, on its way to the store."""

    trigger: Trigger
    body: bytes
    at: int
    """When it first fires."""
    past_dated: bool


pack_trigger = msgspec.msgpack.Encoder().encode
unpack_trigger = msgspec.msgpack.Decoder(Trigger).decode
