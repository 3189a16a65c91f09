"""A receiver on loopback that records the bytes it gets and answers as it is told to."""

import json
import socket
import socketserver
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from tests.harness.waiting import PATIENCE, eventually


@dataclass(frozen=True)
class Request:
    """A request as it came off the wire. Text is Latin-1, so each character is one byte."""

    line: str
    headers: list[tuple[str, str]]
    body: bytes
    arrived_at: float

    @property
    def method(self):
        return self.line.split(" ")[0]

    @property
    def path(self):
        """With the query."""
        return self.line.split(" ")[1]

    def values(self, name):
        return [value for key, value in self.headers if key.lower() == name.lower()]

    def header(self, name):
        """The value of a header that is not repeated, or None."""
        [value] = self.values(name) or [None]
        return value

    def json(self):
        return json.loads(self.body)


@dataclass(frozen=True)
class Reply:
    """`hang` holds it until `Target.release`. `raw` is sent in its place, before hanging up."""

    status: int = 200
    headers: dict[str, str] | None = None
    body: bytes = b""
    delay: float = 0
    hang: bool = False
    raw: bytes | None = None

    def head(self):
        headers = {"Content-Length": len(self.body), **(self.headers or {})}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"HTTP/1.1 {self.status} Scripted\r\n{lines}\r\n".encode("latin-1")


class Target(socketserver.ThreadingTCPServer):
    """`with Target() as target:` answers 200 at `target.url(path)` unless a `script` says else.

    `tls` is a server's `SSLContext`. `most_at_once` is the most requests it had open together,
    and `answered` counts the replies that have gone out whole.
    """

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, port=0, tls=None):
        super().__init__(("127.0.0.1", port), _Connection)
        self.port = self.server_address[1]
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.tls = tls
        self.most_at_once = self.answered = 0
        self._open = 0
        self._requests = []
        self._scripts = {}
        self._sockets = set()
        self._lock = threading.Lock()
        self._released = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.release()
        self.shutdown()
        self.server_close()
        for connection in self._sockets.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def url(self, path="/"):
        return self.origin + path

    def script(self, path, *replies):
        """The URL of `path`, which gives these replies or statuses in turn, the last for ever."""
        self._scripts[path] = [Reply(one) if isinstance(one, int) else one for one in replies]
        return self.url(path)

    def release(self):
        """Lets the replies that hang go out, and later ones too."""
        self._released.set()

    def requests(self, path=None):
        """What has arrived so far, in order: all of it, or that to one path, whatever its query."""
        return [one for one in self._requests if path in (None, one.path.partition("?")[0])]

    def wait_for(self, count, path=None, timeout=PATIENCE):
        """Returns the requests once there are at least `count`."""
        what = f"{count} requests to {path or 'the target'}"
        eventually(lambda: len(self.requests(path)) >= count, what, timeout)
        return self.requests(path)

    def first(self, path=None):
        """Waits for the first request."""
        return self.wait_for(1, path)[0]

    def _reply_to(self, request):
        with self._lock:
            self._requests.append(request)
            self._open += 1
            self.most_at_once = max(self.most_at_once, self._open)
            script = self._scripts.get(request.path.partition("?")[0], [Reply()])
            reply = script.pop(0) if len(script) > 1 else script[0]
        if reply.hang:
            self._released.wait()
        time.sleep(reply.delay)
        with self._lock:
            self._open -= 1
        return reply


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        # A caller that hangs up, or rejects the certificate, is an ordinary event in a test.
        with suppress(OSError):
            tls = self.server.tls
            connection = tls.wrap_socket(self.request, server_side=True) if tls else self.request
            self.server._sockets.add(connection)
            with connection, connection.makefile("rb") as stream:
                self._converse(connection, stream)

    def _converse(self, connection, stream):
        while request := _read_request(stream):
            reply = self.server._reply_to(request)
            if reply.raw is not None:
                connection.sendall(reply.raw)
                return
            connection.sendall(reply.head() + (b"" if request.method == "HEAD" else reply.body))
            with self.server._lock:
                self.server.answered += 1


def _read_request(stream):
    def next_line():
        return stream.readline().decode("latin-1").rstrip("\r\n")

    if not (line := next_line()):
        return None
    arrived_at = time.time()
    fields = (text.partition(":") for text in iter(next_line, ""))
    headers = [(name, value.strip(" \t")) for name, _, value in fields]
    length = next((int(value) for name, value in headers if name.lower() == "content-length"), 0)
    return Request(line, headers, stream.read(length), arrived_at)
