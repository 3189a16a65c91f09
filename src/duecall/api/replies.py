"""Writing replies."""

import logging

from starlette.responses import Response

from duecall.errors import DuecallError, InternalError, Unavailable
from duecall.shapes.base import to_json

log = logging.getLogger(__name__)


def json_reply(value: object, status: int = 200) -> Response:
    headers = {"x-content-type-options": "nosniff", "cache-control": "no-store"}
    return Response(to_json(value), status, headers, "application/json")


def error_reply(error: Exception) -> Response:
    if not isinstance(error, DuecallError):
        log.error("A call failed", exc_info=error)
        error = InternalError("The call failed inside duecall")
    message = error.message
    if isinstance(error, Unavailable):
        # The cause can name hosts and users, so it is for the log alone.
        message = message.partition(": ")[0]
    reply = json_reply({"_tag": error.tag, "message": message}, error.status)
    if isinstance(error, Unavailable):
        reply.headers["retry-after"] = "1"
    return reply
