"""Typed messages between duecall's own processes: length-prefixed MessagePack over a socket."""

import socket
from typing import Any, Generic, TypeVar

import msgspec

T = TypeVar("T")

_encode = msgspec.msgpack.Encoder().encode


def frame(message: object) -> bytes:
    """Returns a message in MessagePack, with its length in front."""
    payload = _encode(message)
    return len(payload).to_bytes(4) + payload


class Unframer(Generic[T]):
    """Turns a stream of bytes back into the lists of `item` that were framed."""

    def __init__(self, item: Any) -> None:
        self._decode = msgspec.msgpack.Decoder(list[item]).decode
        self._buffer = bytearray()

    def feed(self, data: bytes | memoryview) -> list[T]:
        """Takes the next bytes, and returns the items of the messages that they complete."""
        buffer = self._buffer
        buffer += data
        items: list[T] = []
        while len(buffer) >= (end := 4 + int.from_bytes(buffer[:4])):
            with memoryview(buffer)[4:end] as payload:
                items += self._decode(payload)
            del buffer[:end]
        return items


class Channel(Generic[T]):
    """One end of a socket pair. It never blocks, so a frozen peer cannot freeze this process."""

    def __init__(self, sock: socket.socket, incoming: Any) -> None:
        sock.setblocking(False)
        self._socket = sock
        self._unframer: Unframer[T] = Unframer(incoming)
        self._inbox = memoryview(bytearray(1 << 18))
        self.unsent = bytearray()

    def fileno(self) -> int:
        return self._socket.fileno()

    def receive(self) -> list[T]:
        """Returns the items that have arrived whole. Raises EOFError once the peer is gone."""
        try:
            size = self._socket.recv_into(self._inbox)
        except BlockingIOError:
            return []
        except ConnectionError:
            raise EOFError from None
        if not size:
            raise EOFError
        return self._unframer.feed(self._inbox[:size])

    def send(self, items: list[Any]) -> None:
        """Sends what fits. The rest stays in `unsent`: call `flush` when the socket is writable."""
        self.unsent += frame(items)
        self.flush()

    def flush(self) -> None:
        try:
            del self.unsent[: self._socket.send(self.unsent)]
        except BlockingIOError:
            pass
        except ConnectionError:
            raise EOFError from None

    def close(self) -> None:
        self._socket.close()
