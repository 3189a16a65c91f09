"""One HTTP exchange at a time on a libcurl handle, with libcurl's helpfulness turned off."""

import re
import socket
from collections.abc import Callable
from ipaddress import ip_address

import pycurl

from duecall.domain.attempt import Attempt
from duecall.domain.guard import Guard
from duecall.domain.outgoing import OutgoingRequest
from duecall.domain.target import host_text
from duecall.outbound.failures import (
    Cause,
    TransferError,
    cause_of_exception,
    cause_of_transfer_error,
)
from duecall.outbound.resolver import KEEP_SECONDS, Blocked, Resolved
from duecall.outbound.transfers import CurlError
from duecall.outbound.trust import Bundle
from duecall.settings import Settings

MAX_HEADER_BYTES = 32 * 1024
"""How much of a response's headers is kept. libcurl fails a response that has over 300 KiB."""

_ROUTES_PER_SWEEP = 64
_LF, _CR, _NUL = b"\n\r\0"
_ENDED_EARLY = (pycurl.E_GOT_NOTHING, "the response ended inside its headers")
_NO_DEFAULT_HEADERS = (b"Accept:", b"Content-Type:", b"Expect:")
_FINAL_HEADERS = re.compile(
    rb"(?:HTTP/\S+\s+1.*\n(?:[^\r\n].*\n)*+\r?\n)*+"  # any 1xx responses
    rb"HTTP/.*\n((?:[^\r\n].*\n)*+)\r?\n",
    re.IGNORECASE,
)
_LENGTH = re.compile(rb"(?im)^(content-length|transfer-encoding):")
_FIXED_OPTIONS = {
    pycurl.PROTOCOLS: pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS,
    # Over HTTP/2 libcurl sends a refused stream again, and one reset fails many attempts.
    pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,
    pycurl.PROXY: "",  # a proxy from the environment would connect where the guard cannot see
    pycurl.NOSIGNAL: 1,
    pycurl.HTTP_CONTENT_DECODING: 0,
    pycurl.TCP_KEEPALIVE: 1,  # or a NAT may forget a connection on which a slow reply is due
}


def connect_limit_ms(settings: Settings, attempt: Attempt) -> int:
    return min(settings.connect_timeout_ms, attempt.timeout_ms)


class Exchange:
    """It is used again and again, and sets only the options that differ from the last time."""

    def __init__(
        self,
        settings: Settings,
        guard: Guard,
        bundle: Bundle,
        on_new_socket: Callable[[int, int], int],
    ) -> None:
        self._guard = guard
        self._bundle = bundle
        self._settings = settings
        self._head = bytearray()
        self._body = b""
        self._sends = 0
        self._refusal: Exception | None = None
        self._name = ""
        self._route: tuple[str, Resolved | None] | None = None
        self._routes_set = 0
        self._manner: tuple[object, ...] = ()
        self.handle = handle = pycurl.Curl()
        for option, value in _FIXED_OPTIONS.items():
            handle.setopt(option, value)
        handle.setopt(pycurl.CAINFO, bundle.path)
        handle.unsetopt(pycurl.CAPATH)
        handle.setopt(pycurl.OPENSOCKETFUNCTION, self._open_socket)
        handle.setopt(pycurl.SOCKOPTFUNCTION, on_new_socket)
        handle.setopt(pycurl.PREREQFUNCTION, self._before_send)
        handle.setopt(pycurl.HEADERFUNCTION, self._head.extend)
        handle.setopt(pycurl.WRITEFUNCTION, self._keep)

    def prepare(
        self, request: OutgoingRequest, attempt: Attempt, resolved: Resolved | None, lookup_ms: int
    ) -> None:
        """`lookup_ms` went on resolving the name, and counts against both limits."""
        setopt = self.handle.setopt
        body = request.body
        self._head.clear()
        self._body = b""
        self._sends = 0
        self._refusal = None
        if (route := (request.authority.origin, resolved)) != self._route:
            self._set_route(request, resolved)
            self._route = route
        manner = request.method, body is None, attempt.once, attempt.timeout_ms, lookup_ms
        if manner != self._manner:
            self._set_manner(request.method, attempt, lookup_ms)
            self._manner = manner
        if body is not None:
            setopt(pycurl.POSTFIELDS, body)
        setopt(pycurl.REQUEST_TARGET, request.target)
        setopt(pycurl.HTTPHEADER, _header_lines(request.headers))

    def response(self, error: CurlError | None) -> tuple[int, bytes, bytes] | None:
        """The status, header lines and body, if the response came whole."""
        if not (final := _FINAL_HEADERS.match(self._head)):
            return None
        lines = bytes(final[1])
        if error and not _merely_closed(error, lines):
            return None
        if len(lines) > MAX_HEADER_BYTES:
            lines = lines[: lines.rfind(b"\n", 0, MAX_HEADER_BYTES) + 1]
        return self.handle.getinfo(pycurl.RESPONSE_CODE), lines, self._body

    def cause(self, error: CurlError | None, attempt: Attempt) -> Cause:
        """Why there is no response. libcurl sees no error in headers that are cut short."""
        curl_code, text = error or _ENDED_EARLY
        os_errno = self.handle.getinfo(pycurl.OS_ERRNO)
        if self._refusal and curl_code == pycurl.E_COULDNT_CONNECT and not os_errno:
            return cause_of_exception(self._refusal)
        broken = TransferError(
            curl_code=curl_code,
            text=text or pycurl.easy_strerror(curl_code),
            sends=self._sends,
            has_headers=_FINAL_HEADERS.match(self._head) is not None,
            os_errno=os_errno,
            verify_result=self.handle.getinfo(pycurl.SSL_VERIFYRESULT),
            connect_timeout_ms=connect_limit_ms(self._settings, attempt),
            timeout_ms=attempt.timeout_ms,
        )
        return cause_of_transfer_error(broken)

    def drop_body(self) -> None:
        """Otherwise an idle handle keeps the last request's body in memory."""
        self.handle.setopt(pycurl.POSTFIELDS, b"")
        self._manner = ()

    def _set_manner(self, method: str, attempt: Attempt, lookup_ms: int) -> None:
        setopt = self.handle.setopt
        setopt(pycurl.HTTPGET, 1)
        setopt(pycurl.NOBODY, method == "HEAD")
        setopt(pycurl.CUSTOMREQUEST, method)
        setopt(pycurl.FRESH_CONNECT, attempt.once)
        setopt(pycurl.FORBID_REUSE, attempt.once)
        # At least 1, since 0 means no limit.
        connect_ms = connect_limit_ms(self._settings, attempt)
        setopt(pycurl.CONNECTTIMEOUT_MS, max(connect_ms - lookup_ms, 1))
        setopt(pycurl.TIMEOUT_MS, max(attempt.timeout_ms - lookup_ms, 1))

    def _set_route(self, request: OutgoingRequest, resolved: Resolved | None) -> None:
        origin, host, port, _ = request.authority
        self._name = host if isinstance(host, str) else ""
        self.handle.setopt(pycurl.URL, origin)
        if resolved:
            addresses = ",".join(map(host_text, resolved.addresses))
            self.handle.setopt(pycurl.RESOLVE, [f"+{host}:{port}:{addresses}"])
        # If its addresses can expire, libcurl walks through all of them after each transfer. So
        # they seldom can, and then only long after `Resolver` stopped handing them out.
        self._routes_set += 1
        sweep = self._routes_set % _ROUTES_PER_SWEEP == 0
        self.handle.setopt(pycurl.DNS_CACHE_TIMEOUT, 4 * KEEP_SECONDS if sweep else -1)

    def _open_socket(self, _purpose: int, to: pycurl.CurlSockAddr) -> socket.socket | int:
        """Every connection starts here, so the guard holds whatever found the address."""
        if self._sends:
            self._sends += 1
            return pycurl.SOCKET_BAD
        self._bundle.rewind()
        try:
            address = ip_address(to.addr[0])
            if not self._guard.permits(address, self._name):
                raise Blocked(self._name or address)
            return socket.socket(to.family, to.socktype, to.protocol)
        except (Blocked, OSError) as refusal:
            self._refusal = refusal
            return pycurl.SOCKET_BAD

    def _before_send(self, _ip: str, _local_ip: str, _port: int, _local_port: int) -> int:
        """When a kept-alive connection dies under a request, libcurl would send it again."""
        self._sends += 1
        return pycurl.PREREQFUNC_OK if self._sends == 1 else pycurl.PREREQFUNC_ABORT

    def _keep(self, chunk: bytes) -> None:
        self._body += chunk[: self._settings.max_response_bytes - len(self._body)]


def _merely_closed(error: CurlError, header_lines: bytes) -> bool:
    """A body of no stated length ends when the connection does, and many servers skip TLS's
    goodbye there. To call that a failure would send a delivered request again."""
    code, text = error
    return (
        code == pycurl.E_RECV_ERROR and "EOF" in text.upper() and not _LENGTH.search(header_lines)
    )


def _header_lines(headers: list[tuple[bytes, bytes]]) -> list[bytes]:
    # To libcurl `name:` means "leave it out", and `name;` an empty value.
    lines = [name + b": " + value if value.strip() else name + b";" for name, value in headers]
    joined = b"".join(lines)
    if _LF in joined or _CR in joined or _NUL in joined:
        raise ValueError("a header holds a line break or a NUL")
    lines += _NO_DEFAULT_HEADERS
    return lines
