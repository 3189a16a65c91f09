"""What is kept of a reply, and what a broken one is called."""

import gzip
import socket
import struct
import tracemalloc

import pytest

from duecall.outbound.responses import MAX_HEADER_BYTES
from tests.harness.target import Reply
from tests.outbound.rig import OK, kind_and_code

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.mark.parametrize(
    ("raw", "status", "headers", "body"),
    [
        (OK, 200, b"Content-Length: 2\r\n", b"ok"),
        (b"HTTP/1.1 204\r\n\r\n", 204, b"", b""),
        (b"HTTP/1.0 500 Oops\nA: \xff\n\n\0\xff", 500, b"A: \xff\n", b"\0\xff"),
        (b"HTTP/1.1 999 Odd\r\n\r\n", 999, b"", b""),
        (
            b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\n" + OK,
            200,
            b"Content-Length: 2\r\n",
            b"ok",
        ),
        (CHUNKED + b"2\r\nok\r\n0\r\nT: 1\r\n\r\n", 200, b"Transfer-Encoding: chunked\r\n", b"ok"),
        (
            b"HTTP/1.1 401 No\r\nWWW-Authenticate: Basic\r\n\r\n",
            401,
            b"WWW-Authenticate: Basic\r\n",
            b"",
        ),
    ],
)
def test_the_final_response_is_recorded(rig, target, raw, status, headers, body):
    outcome = rig.send(target.script("/", Reply(raw=raw)))
    assert outcome.failure is None
    assert outcome.http_status == status
    assert (outcome.response_headers, outcome.response_body) == (headers, body)
    assert outcome.duration_ms >= 1
    assert len(target.requests()) == 1


def test_redirects_are_not_followed_and_cookies_not_kept(rig, target):
    url = target.script("/", Reply(307, {"Location": target.url("/b"), "Set-Cookie": "a=1"}))
    assert [rig.send(url).http_status for _ in range(2)] == [307, 307]
    assert [(one.path, one.header("cookie")) for one in target.requests()] == [("/", None)] * 2


def test_a_compressed_body_stays_compressed(rig, target):
    packed = gzip.compress(b"x" * 1000)
    url = target.script("/", Reply(headers={"Content-Encoding": "gzip"}, body=packed))
    assert rig.send(url, headers=[(b"accept-encoding", b"gzip")]).response_body == packed


def test_head_does_not_wait_for_a_body(rig, target):
    outcome = rig.send(target.script("/", Reply(body=b"x" * 100)), "HEAD")
    assert (outcome.http_status, outcome.response_body) == (200, b"")


def test_a_huge_reply_is_one_successful_request_in_flat_memory(new_rig, target):
    rig = new_rig(max_response_bytes=20_000)
    body = b"0123456789" * 5_000_000
    url = target.script("/", Reply(raw=Reply(body=body).head() + body))
    tracemalloc.start()
    outcome = rig.send(url)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (outcome.http_status, outcome.response_body) == (200, body[:20_000])
    assert len(target.requests()) == 1
    assert peak < 2_000_000


def test_large_headers_are_cut_between_lines(rig, target):
    outcome = rig.send(target.script("/", Reply(headers={f"h{n}": "v" * 999 for n in range(99)})))
    assert outcome.http_status == 200
    assert MAX_HEADER_BYTES - 1100 < len(outcome.response_headers) <= MAX_HEADER_BYTES
    assert outcome.response_headers.endswith(b"v\r\n")


@pytest.mark.parametrize(
    ("raw", "kind", "code"),
    [
        (b"", "connection_reset", "ECONNRESET"),
        (b"HTTP/1.1 100 Continue\r\n\r\n", "connection_reset", "ECONNRESET"),
        (b"HTTP/1.1 200 OK\r\nA: 1\r\n", "connection_reset", "ECONNRESET"),
        (b"SSH-2.0-OpenSSH\r\n", "protocol", "HPE_INVALID_RESPONSE"),
        (b"HTTP/1.1 2x0 \xff\r\n\r\n", "protocol", "HPE_INVALID_RESPONSE"),
        (b"HTTP/1.1 101 Switch\r\nUpgrade: x\r\n\r\n", "connection_reset", "ECONNRESET"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nok", "body_read", "UND_ERR_SOCKET"),
        (CHUNKED + b"2\r\nok\r\n", "body_read", "UND_ERR_SOCKET"),
        (CHUNKED + b"\xff\0z\r\n", "body_read", "UND_ERR_SOCKET"),
    ],
)
def test_a_broken_reply_has_a_kind(rig, target, raw, kind, code):
    outcome = rig.send(target.script("/", Reply(raw=raw)))
    assert kind_and_code(outcome) == (kind, code)
    assert outcome.failure.message.isprintable()
    assert len(target.requests()) == 1


@pytest.mark.parametrize("status", [201, 503])
@pytest.mark.parametrize(
    "rejected",
    [
        b"Location: /b",
        b"no colon",
        b"A: \0",
        b"A: a\rb",
        b"Content-Length: x",
        b"Content-Length: 3\r\nContent-Length: 2",
        b"Transfer-Encoding: gzip",
        b"A: " + b"x" * 110_000,
        b"A: b\r\n" * 6000 + b"A: b",
        (b"A: " + b"x" * 999 + b"\r\n") * 400 + b"A: b",
    ],
    ids=lambda rejected: f"{rejected[:20]} of {len(rejected)}",
)
def test_the_status_counts_though_a_header_is_unreadable(rig, target, status, rejected):
    raw = b"HTTP/1.1 %d OK\r\nLocation: /a\r\n%b\r\n\r\nok" % (status, rejected)
    outcome = rig.send(target.script("/", Reply(raw=raw)))
    assert (outcome.failure, outcome.http_status) == (None, status)
    assert outcome.response_headers.startswith(b"Location: /a\r\n")
    assert (outcome.response_body, outcome.response_truncated) == (b"", True)


@pytest.mark.parametrize("limit", [0, 5])
def test_only_a_body_past_the_limit_is_truncated(new_rig, target, limit):
    rig = new_rig(max_response_bytes=limit)
    url = target.script("/", Reply(body=b"x" * (limit + 1)), Reply(body=b"x" * limit))
    kept = [(one.response_body, one.response_truncated) for one in (rig.send(url), rig.send(url))]
    assert kept == [(b"x" * limit, True), (b"x" * limit, False)]


def endless(start, piece):
    def converse(connection):
        connection.recv(65536)
        connection.sendall(start)
        while True:
            connection.sendall(piece)

    return converse


@pytest.mark.parametrize(
    ("start", "piece", "kind"),
    [
        (b"HTTP/1.1 103 Hints\r\n", b"A: " + b"x" * 999 + b"\r\n", "protocol"),
        (b"HTTP/1.1 103 Hints\r\nA: ", b"x" * 999, "protocol"),
        (b"", b"HTTP/1.1 100 Continue\r\n\r\n" * 99, "protocol"),
        (CHUNKED + b"0\r\n", b"A: " + b"x" * 999 + b"\r\n", "body_read"),
    ],
    ids=["headers", "one header", "1xx", "trailers"],
)
def test_headers_that_never_end_are_cut_off(rig, wire, start, piece, kind):
    assert kind_and_code(rig.send(wire(endless(start, piece)).url))[0] == kind


def test_a_body_that_never_ends_runs_into_the_timeout(rig, wire):
    outcome = rig.send(wire(endless(b"HTTP/1.1 200 OK\r\n\r\n", b"x" * 9999)).url, timeout_ms=500)
    assert kind_and_code(outcome) == ("timeout", "UND_ERR_BODY_TIMEOUT")


@pytest.mark.parametrize(
    ("start", "kind"), [(b"", "connection_reset"), (b"HTTP/1.1 200 OK\r\n\r\nok", "body_read")]
)
def test_a_reset(rig, wire, start, kind):
    def converse(connection):
        connection.recv(65536)
        connection.sendall(start)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    assert kind_and_code(rig.send(wire(converse).url)) == (kind, "ECONNRESET")
