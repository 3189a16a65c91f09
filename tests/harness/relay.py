"""A TCP relay on loopback that makes a local server seem far away, and counts round trips."""

import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from queue import SimpleQueue

_CHUNK_BYTES = 1 << 18


class Relay(socketserver.ThreadingTCPServer):
    """`with Relay(port, delay_ms=2) as relay:` passes what comes to `relay.port` on to that port.

    Each reply is held back for `delay_ms`, which may be changed at any time. `round_trips` counts,
    over all connections, how often a client spoke first or after a reply. What it sends without
    waiting counts once, provided that the delay is longer than its pauses between those sends.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, upstream, delay_ms=0):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.port, self.upstream, self.delay_ms = self.server_address[1], upstream, delay_ms
        self.round_trips = 0
        self._counting = threading.Lock()
        self._clients = set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.hang_up()
        self.server_close()

    def before(self, url):
        """Returns that URL of the upstream port, changed to go through this relay."""
        return url.replace(f":{self.upstream}", f":{self.port}")

    def hang_up(self):
        """Ends every connection that is open."""
        _hang_up(*self._clients.copy())

    def admits_connection(self):
        """Says whether a new connection is served. A subclass may refuse some."""
        return True

    def on_reply(self):
        """Is called before each piece of a reply is passed back, for a subclass to act on."""


@contextmanager
def relay_process(upstream, delay_ms):
    """Runs a `Relay` in a process of its own, and yields its port.

    A measurement needs this, because the caller's busy threads would lengthen the delay.
    """
    command = [sys.executable, __file__, str(upstream), str(delay_ms)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield int(process.stdout.readline())
        finally:
            process.kill()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        relay, client = self.server, self.request
        self._answered = True
        relay._clients.add(client)
        with suppress(OSError), socket.create_connection(("127.0.0.1", relay.upstream)) as upstream:
            for end in (client, upstream):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if relay.admits_connection():
                replies = SimpleQueue()
                threads = [
                    threading.Thread(target=work, args=[end, replies], daemon=True)
                    for work, end in ((self._read_replies, upstream), (self._pass_replies, client))
                ]
                for thread in threads:
                    thread.start()
                self._pass_requests(client, upstream)
                for thread in threads:
                    thread.join()
        relay._clients.discard(client)

    def _pass_requests(self, client, upstream):
        with suppress(OSError):
            while data := client.recv(_CHUNK_BYTES):
                if self._answered:
                    self._answered = False
                    with self.server._counting:
                        self.server.round_trips += 1
                upstream.sendall(data)
        _hang_up(client, upstream)

    def _read_replies(self, upstream, replies):
        with suppress(OSError):
            while data := upstream.recv(_CHUNK_BYTES):
                replies.put((time.monotonic() + self.server.delay_ms / 1000, data))
        replies.put(None)

    def _pass_replies(self, client, replies):
        with suppress(OSError):
            for due, data in iter(replies.get, None):
                if (wait := due - time.monotonic()) > 0:
                    time.sleep(wait)
                self.server.on_reply()
                self._answered = True
                client.sendall(data)
        _hang_up(client)


def _hang_up(*sockets):
    for one in sockets:
        with suppress(OSError):
            one.shutdown(socket.SHUT_RDWR)


if __name__ == "__main__":
    with Relay(upstream=int(sys.argv[1]), delay_ms=float(sys.argv[2])) as relay:
        print(relay.port, flush=True)
        sys.stdin.read()  # This returns when the parent has gone.
