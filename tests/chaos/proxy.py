"""A TCP proxy on loopback whose connections can be cut."""

import socket
import socketserver
import threading
from contextlib import suppress


class Proxy(socketserver.ThreadingTCPServer):
    """`with Proxy(port) as proxy:` passes what comes to `proxy.port` on to that local port."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.port, self.upstream = self.server_address[1], upstream
        self.is_cut = False
        self.cut_when = _never
        """Asked before each reply is passed back."""
        self._sockets = set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.cut()
        self.shutdown()
        self.server_close()

    def before(self, url):
        """That URL of the upstream port, by way of this proxy."""
        return url.replace(f":{self.upstream}", f":{self.port}")

    def cut(self):
        """Ends every connection, and each new one until `mend`."""
        self.is_cut = True
        _hang_up(*self._sockets.copy())

    def mend(self):
        self.is_cut, self.cut_when = False, _never


def _never():
    return False


def _hang_up(*sockets):
    for one in sockets:
        with suppress(OSError):
            one.shutdown(socket.SHUT_RDWR)


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        proxy, near = self.server, self.request
        with suppress(OSError), socket.create_connection(("127.0.0.1", proxy.upstream)) as far:
            proxy._sockets.add(near)
            if not proxy.is_cut:
                back = threading.Thread(target=self._pump, args=[far, near], daemon=True)
                back.start()
                self._pump(near, far)
                back.join()
        proxy._sockets.discard(near)

    def _pump(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 18):
                if sink is self.request and self.server.cut_when():
                    self.server.cut()
                sink.sendall(data)
        _hang_up(source, sink)
