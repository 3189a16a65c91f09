"""Reading a body that did not arrive together with its head."""

from collections.abc import Callable
from time import monotonic

from duecall.api.connection.budgets import FREE_BYTES, BodyBudget
from duecall.api.connection.parser import IncomingRequest
from duecall.errors import BadRequest, DuecallError, PayloadTooLarge, Unavailable

OnBody = Callable[[bytes | DuecallError], None]
"""Gets a whole body, or the refusal to answer with."""


class Upload:
    """A body on its way, with its limit, its deadline and its room in the budget."""

    def __init__(
        self,
        request: IncomingRequest,
        *,
        most: int,
        project_id: int,
        seconds: float,
        budget: BodyBudget,
        on_room: Callable[[], object],
    ) -> None:
        self._request, self._most, self._project_id = request, most, project_id
        self._seconds, self._budget, self._on_room = seconds, budget, on_room
        self._stated = int(request.header(b"content-length") or 0)
        self._readable = request.header(b"transfer-encoding") in (b"", b"chunked")
        self._deadline = monotonic() + seconds
        self._reserved = 0
        self.has_room = False

    @property
    def waits_for_room(self) -> bool:
        return self._reserved > 0 and not self.has_room

    def outcome(self) -> bytes | DuecallError | None:
        """Returns the body or a refusal. While there is neither, asks for room if it needs some."""
        request, most = self._request, self._most
        if not self._readable:
            return BadRequest.at("body", "the only Transfer-Encoding that can be read is chunked")
        if max(self._stated, len(request.body)) > most:
            why = f"it has over {most:,} bytes, the most that is accepted"
            return PayloadTooLarge.at("body", why)
        if request.complete:
            body, request.body = bytes(request.body), bytearray()
            return body
        if monotonic() > self._deadline:
            if self.waits_for_room:
                return Unavailable("The server is overloaded, and did not take the call")
            return BadRequest.at("body", f"it took over {self._seconds:g} s to arrive")
        if len(request.body) > FREE_BYTES and not self._reserved:
            self._reserved = self._stated or most
            self._deadline = monotonic() + self._seconds / 4
            self._budget.reserve(self._project_id, self._reserved, self._get_room)
        return None

    def release(self) -> None:
        """Gives the room back. It is held until the reply, since the body is in use until then."""
        if self._reserved:
            self._budget.release(self._project_id, self._reserved, self._get_room)

    def _get_room(self) -> None:
        self.has_room, self._deadline = True, monotonic() + self._seconds
        self._on_room()
