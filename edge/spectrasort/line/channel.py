"""Messages between the service's own processes. Sending never waits."""

import pickle
import socket
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

_LARGEST = 1 << 20
_BACKLOG = 20_000


def socket_pair() -> tuple[socket.socket, socket.socket]:
    ends = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    for end in ends:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _LARGEST)
    return ends


class Channel:
    """One end of a socket pair. Only our own children hold the other, which is why pickles are safe here.

    What the peer has no room for waits in a backlog; when that is full too, the oldest is dropped.
    """

    def __init__(self, end: socket.socket, backlog: int = _BACKLOG) -> None:
        end.setblocking(False)
        self._end, self._backlog, self._buffer = end, deque[bytes](maxlen=backlog), memoryview(bytearray(_LARGEST))
        self._lock = threading.Lock()
        self.closed = False
        """Whether the peer has gone."""

    def fileno(self) -> int:
        return self._end.fileno()

    def send(self, message: object) -> None:
        with self._lock:
            self._backlog.append(pickle.dumps(message))
        self.flush()

    def flush(self) -> bool:
        """Whether everything has now been sent."""
        with self._lock:
            try:
                while self._backlog:
                    self._end.send(self._backlog[0])
                    self._backlog.popleft()
            except BlockingIOError:
                return False
            except OSError:
                self._backlog.clear()
        return True

    def receive(self) -> Iterator[object]:
        """The messages that are waiting."""
        while not self.closed:
            try:
                size = self._end.recv_into(self._buffer)
            except BlockingIOError:
                return
            except ConnectionResetError:  # it left ours unread; its own last words are still to come
                continue
            if size:
                yield pickle.loads(self._buffer[:size])
            else:
                self.closed = True

    def hang_up(self) -> None:
        """The peer finds the channel closed, but can still send."""
        with suppress(OSError):
            self._end.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._end.close()
