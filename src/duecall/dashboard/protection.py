"""The session's cookie, and the checks that a request really comes from one of our pages."""

import hmac
from contextlib import suppress
from ipaddress import ip_address, ip_network

from starlette.requests import Request
from starlette.responses import Response

from duecall.api.backend.access import Backend
from duecall.domain.forwarding import SESSION_COOKIE
from duecall.errors import Forbidden
from duecall.store.accounts import sessions
from duecall.store.accounts.sessions import Session

TOKEN_HEADER = "x-csrf-token"
SAFE_METHODS = ("GET", "HEAD")

PAGE_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cache-control": "no-store",
}


async def session_of(backend: Backend, request: Request) -> Session | None:
    token = request.cookies.get(SESSION_COOKIE)
    return await backend.query(sessions.find, token, backend.clock.now()) if token else None


async def project_of_session(backend: Backend, request: Request) -> int | None:
    """Lets a session use the API's endpoints."""
    session = await session_of(backend, request)
    if session and request.method not in SAFE_METHODS:
        check_origin(request)
        check_token(session, request.headers.get(TOKEN_HEADER, ""))
    return session.project_id if session else None


def is_https(request: Request) -> bool:
    """A caller who lies about these headers only makes their own cookie stricter."""
    said = request.headers.get
    return (
        request.scope["scheme"] == "https"
        or said("origin", "").startswith("https://")
        or said("x-forwarded-proto", "").lower().startswith("https")
        or "proto=https" in said("forwarded", "").lower().replace('"', "")
    )


def set_cookie(request: Request, response: Response, token: str | None) -> None:
    """None takes it away."""
    age = sessions.SESSION_MS // 1000 if token else 0
    response.set_cookie(SESSION_COOKIE, token or "", age, secure=is_https(request), httponly=True)


def csrf_token(session: Session) -> str:
    """It names the project too, so that a tab left open on one cannot act on another."""
    return hmac.new(session.token.encode(), f"{session.project_id}".encode(), "sha256").hexdigest()


def check_token(session: Session, given: str) -> None:
    if not given:
        raise Forbidden(f"A change by a dashboard session needs its page's {TOKEN_HEADER} header")
    if not hmac.compare_digest(given.encode(), csrf_token(session).encode()):
        raise Forbidden("This page belongs to another project or an earlier sign-in. Reload it.")


def check_origin(request: Request) -> None:
    """Covers the forms that come before a session, too. Only a browser sends these headers."""
    said = request.headers.get
    if site := said("sec-fetch-site"):
        ours = site in ("same-origin", "none")
    else:
        origin = said("origin")
        ours = not origin or origin.partition("://")[2] in (said("host"), said("x-forwarded-host"))
    if not ours:
        raise Forbidden("This was sent from another site")


def client_address(request: Request) -> str:
    """Who is trying a password. A peer on a private network may be a proxy, and is believed."""
    if request.client is None:
        return ""
    address = ip_address(request.client.host)
    if not address.is_global:
        forwarded = ",".join(request.headers.getlist("x-forwarded-for"))
        with suppress(ValueError):
            address = ip_address(forwarded.rpartition(",")[2].strip())
    address = getattr(address, "ipv4_mapped", None) or address
    # One IPv6 customer has a whole /64.
    return str(ip_network((int(address), 64), strict=False) if int(address) >> 32 else address)
