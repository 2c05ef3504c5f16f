"""The console's socket and thread, and the bounds on what they may take from the supervisor."""

import asyncio
import errno
import logging
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from spectrasort.console.access import Lock
from spectrasort.console.routes import application
from spectrasort.console.settings import ConsoleSettings
from spectrasort.errors import InputError
from spectrasort.line.control import Call

MOST_CONNECTIONS = 200  # well under the 1,024 descriptors that the whole supervisor may have
_LONGEST_HEAD = 16_384
_CPU_SHARE, _PACE_S = 0.25, 0.05

log = logging.getLogger(__name__)


@contextmanager
def serve_console(settings: ConsoleSettings, line: str, call: Call) -> Iterator[str]:
    """Gives the page's address. `call` is `Operator.call`, the console's only way to the line."""
    app = application(call, Lock(settings.read_password(), line), settings.hosts)
    logging.getLogger("uvicorn.error").disabled = True  # or a stranger's malformed requests could fill the log
    config = uvicorn.Config(
        app,
        http=_Connection,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=128,
        h11_max_incomplete_event_size=_LONGEST_HEAD,
    )
    server = uvicorn.Server(config)
    with _listen(settings) as listener:
        host, port = listener.getsockname()[:2]
        thread = threading.Thread(target=asyncio.run, args=[_serve(server, listener)], name="console", daemon=True)
        thread.start()
        try:
            host = socket.gethostname() if settings.address.is_unspecified else host
            address = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
            log.info("The console is at %s", address)
            yield address
        finally:
            server.should_exit = server.force_exit = True
            thread.join(2)


def _listen(settings: ConsoleSettings) -> socket.socket:
    address, port = settings.address, settings.port
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    try:
        listener = socket.create_server(
            (str(address), port), family=family, dualstack_ipv6=address.version == 6 and address.is_unspecified
        )
    except OSError as error:
        remedy = {
            errno.EADDRINUSE: "Another line or program has it. Choose another with console.port, or --port.",
            errno.EADDRNOTAVAIL: "This computer does not have that address. Set console.address to 0.0.0.0.",
            errno.EACCES: "Choose a port above 1023.",
        }.get(error.errno or 0, f"{os.strerror(error.errno or 0)}.")
        raise InputError(f"The console cannot listen on port {port} of {address}. {remedy}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


async def _serve(server: uvicorn.Server, listener: socket.socket) -> None:
    """Past its share of a core the whole thread sleeps, so that no flood keeps the interpreter from the supervisor."""
    serving = asyncio.create_task(server.serve([listener]))
    while not serving.done():
        began, used_before = time.monotonic(), time.thread_time()
        await asyncio.sleep(_PACE_S)
        time.sleep(max((time.thread_time() - used_before) / _CPU_SHARE - (time.monotonic() - began), 0))
    serving.result()


class _Connection(H11Protocol):
    """Uvicorn keeps a connection that never finishes its request. Here the oldest of those makes room for a new one."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._since = time.monotonic()
        super().connection_made(transport)
        others = [one for one in self.connections if isinstance(one, _Connection) and not one.transport.is_closing()]
        if len(others) > MOST_CONNECTIONS:
            min(others, key=_Connection._claim).transport.abort()

    def _claim(self) -> tuple[bool, float]:
        awaits_answer = bool(self.cycle and not self.cycle.more_body and not self.cycle.response_complete)
        return awaits_answer, self._since
