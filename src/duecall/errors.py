"""One exception for each `_tag` of the API. The server raises them, and so does the client."""

from typing import ClassVar


class DuecallError(Exception):
    """A refusal. Its class name is the `_tag` on the wire."""

    status: ClassVar[int] = 500

    @property
    def tag(self) -> str:
        return type(self).__name__

    @property
    def message(self) -> str:
        return str(self)


class BadRequest(DuecallError):
    status = 400


class Unauthorized(DuecallError):
    status = 401


class QuotaExceeded(DuecallError):
    status = 402


class Forbidden(DuecallError):
    status = 403


class NotFound(DuecallError):
    status = 404


class MethodNotAllowed(DuecallError):
    status = 405


class Conflict(DuecallError):
    status = 409


class Gone(DuecallError):
    status = 410


class PayloadTooLarge(DuecallError):
    status = 413


class Unavailable(DuecallError):
    """The database is down or full, or the server is overloaded. Try again shortly."""

    status = 503


class InternalError(DuecallError):
    """A fault in duecall itself. The server's log has the details."""


BY_STATUS = {error.status: error for error in DuecallError.__subclasses__()}


def shown(value: object) -> str:
    """A caller's value as a message quotes it: escaped, and cut if it is long."""
    text = repr(value)
    return text if len(text) <= 120 else f"{text[:117]}..."
