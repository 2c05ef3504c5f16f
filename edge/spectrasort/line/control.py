"""The control socket: one line of JSON in, one out. Only the service's user and group can open it."""

import json
import os
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from spectrasort.errors import InputError, SpectrasortError

COMMANDS = ("status", "pause", "resume", "dark", "white")
_NAME = "control.sock"
_LONGEST_REQUEST, _MOST_CLIENTS, _IDLE_S = 4096, 32, 5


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
def serve(state: Path, operator: object) -> Iterator[None]:
    seats = threading.BoundedSemaphore(_MOST_CLIENTS)

    class Handler(socketserver.StreamRequestHandler):
        timeout = _IDLE_S

        def handle(self) -> None:
            try:
                with suppress(OSError):
                    self.wfile.write(
                        json.dumps(_answer(operator, self.rfile.readline(_LONGEST_REQUEST))).encode() + b"\n"
                    )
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


def _answer(operator: object, request: bytes) -> dict[str, Any]:
    try:
        command = json.loads(request)["command"]
    except (ValueError, KeyError, TypeError, RecursionError):
        command = None
    try:
        if command not in COMMANDS:
            raise InputError(f'A request is {{"command": NAME}}, with one of {", ".join(COMMANDS)}.')
        return {"result": getattr(operator, command)()}
    except (SpectrasortError, OSError) as error:
        return {"error": str(error), "refused": isinstance(error, InputError)}


def ask(state: Path, command: str, timeout_s: float | None = 10) -> dict[str, Any]:
    try:
        with _address(state) as address, socket.socket(socket.AF_UNIX) as client:
            client.settimeout(timeout_s)
            client.connect(address)
            client.sendall(json.dumps({"command": command}).encode() + b"\n")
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
