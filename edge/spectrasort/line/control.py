"""The control socket: one line of JSON in, one out. Only the service's user and group can open it."""

import json
import os
import pwd
import socket
import socketserver
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import Any

from spectrasort.errors import InputError, SpectrasortError

Call = Callable[[str, dict[str, Any], str], dict[str, Any]]
"""A command, its arguments and who asks, to the answer."""
LONGEST_REQUEST = 64 << 20
"""It may hold a model, in base 64."""
_NAME = "control.sock"
_MOST_CLIENTS, _IDLE_S = 32, 5


class NotRunning(SpectrasortError):
    pass


@contextmanager
def _address(state: Path) -> Iterator[str]:
    """A socket's path may have only 107 bytes, so reach it through a descriptor of its folder."""
    folder = os.open(state, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{_NAME}"
    finally:
        os.close(folder)


@contextmanager
def serve(state: Path, call: Call) -> Iterator[None]:
    seats = threading.BoundedSemaphore(_MOST_CLIENTS)

    class Handler(socketserver.StreamRequestHandler):
        timeout = _IDLE_S

        def handle(self) -> None:
            try:
                with suppress(OSError):
                    self.wfile.write(json.dumps(_answer(call, self.rfile, _user(self.request))).encode() + b"\n")
            finally:
                seats.release()

    class Server(socketserver.ThreadingUnixStreamServer):
        daemon_threads, request_queue_size = True, _MOST_CLIENTS

        def verify_request(self, *_: object) -> bool:
            return seats.acquire(blocking=False)

    (state / _NAME).unlink(missing_ok=True)
    with _address(state) as address, Server(address, Handler, bind_and_activate=False) as server:
        server.server_bind()
        (state / _NAME).chmod(0o660)
        server.server_activate()
        threading.Thread(target=server.serve_forever, args=[0.1], name="control", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def _user(connection: socket.socket) -> str:
    _, uid, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    with suppress(KeyError):
        return f"user {pwd.getpwuid(uid).pw_name}"
    return f"user {uid}"


def _answer(call: Call, stream: BufferedIOBase, by: str) -> dict[str, Any]:
    try:
        request = json.loads(stream.readline(LONGEST_REQUEST))
        command, arguments = str(request["command"]), dict(request.get("arguments", {}))
    except (ValueError, KeyError, TypeError, RecursionError):
        return {"error": 'A request is one line, {"command": NAME, "arguments": {…}}.', "refused": True}
    try:
        return {"result": call(command, arguments, by)}
    except (SpectrasortError, OSError) as error:
        return {"error": str(error), "refused": isinstance(error, InputError)}


def ask(state: Path, command: str, timeout_s: float | None = 10, /, **arguments: object) -> dict[str, Any]:
    if len(request := json.dumps({"command": command, "arguments": arguments}).encode()) >= LONGEST_REQUEST:
        raise InputError(f"The line takes at most {LONGEST_REQUEST * 3 // 4 >> 20} MiB at a time.")
    try:
        with _address(state) as address, socket.socket(socket.AF_UNIX) as client:
            client.settimeout(timeout_s)
            client.connect(address)
            client.sendall(request + b"\n")
            with client.makefile("rb") as stream:
                answer = json.loads(stream.readline())
    except PermissionError:
        raise SpectrasortError(f"{state} is closed to you. Join its group: `sudo adduser $USER spectrasort`.") from None
    except (FileNotFoundError, ConnectionRefusedError):
        raise NotRunning(f"No line is running in {state}. Start it with `spectrasort run` or systemctl.") from None
    except (OSError, ValueError):
        raise SpectrasortError(f"The line in {state} did not answer. Its log says why.") from None
    if "error" in answer:
        raise (InputError if answer["refused"] else SpectrasortError)(answer["error"])
    return dict(answer["result"])
