"""Which of a caller's headers go on to the target."""

from collections.abc import Iterable

from duecall.domain.trigger import Headers

SESSION_COOKIE = "duecall_session"

# These describe the hop between the caller and duecall, not the request.
_OF_THE_HOP = frozenset(
    b"host content-length expect connection keep-alive proxy-connection proxy-authenticate"
    b" proxy-authorization te trailer transfer-encoding upgrade http2-settings"
    b" forwarded x-real-ip via".split()
)
_SESSION = SESSION_COOKIE.encode() + b"="


def forwarded(headers: Iterable[tuple[bytes, bytes]]) -> tuple[Headers, int]:
    """The headers to send later, and their size. Names must be in lowercase."""
    kept, size, of_the_hop = [], 0, set()
    for name, value in headers:
        if name in _OF_THE_HOP:
            if name == b"connection":
                of_the_hop.update(value.lower().replace(b",", b" ").split())
            continue
        if name.startswith(b"x-forwarded-"):
            continue
        if name == b"cookie" and _SESSION in value:
            cookies = (c for c in value.split(b";") if not c.strip().startswith(_SESSION))
            if not (value := b";".join(cookies).strip()):
                continue
        kept.append((name, value))
        size += len(name) + len(value) + 4
    if of_the_hop:
        kept = [header for header in kept if header[0] not in of_the_hop]
    return tuple(kept), size
