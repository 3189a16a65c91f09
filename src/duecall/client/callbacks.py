"""For receivers: reads the body of a callback."""

import msgspec

from duecall.errors import BadRequest
from duecall.shapes.base import read_instant
from duecall.shapes.notices import Callback


def read_callback(body: bytes | str) -> Callback:
    """Returns the callback in a request's body, or raises `BadRequest`. Call `verify` first."""
    try:
        return msgspec.json.decode(body, type=Callback, dec_hook=read_instant)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BadRequest(f"The body is not a callback: {error}") from None
