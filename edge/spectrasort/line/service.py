"""The service as a whole: the supervisor behind its control socket and its console, stopped by a signal."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from spectrasort.line.config import Config
from spectrasort.line.control import serve
from spectrasort.line.operator import Operator
from spectrasort.line.supervisor import Supervisor


def run_service(
    config: Config, source: object, attend: Callable[[Operator, threading.Event], None] | None = None
) -> None:
    """Run until SIGTERM or SIGINT. `attend` acts as an operator, on its own thread; it may set the event to stop."""
    stop, failures = threading.Event(), list[BaseException]()

    def attendant() -> None:
        try:
            if attend:
                attend(operator, stop)
        except BaseException as error:
            failures.append(error)
            stop.set()

    with _stopped_by_signals(stop), Supervisor(config, source) as supervisor:
        operator = Operator(supervisor)
        with serve(config.state, operator.call), _console(config, operator):
            (thread := threading.Thread(target=attendant, name="attendant", daemon=True)).start()
            try:
                supervisor.run(stop.is_set)
            finally:
                stop.set()
                thread.join(1)
    if failures:
        raise failures[0]


def _console(config: Config, operator: Operator) -> AbstractContextManager[object]:
    if not config.console.enabled:
        return nullcontext()
    from spectrasort.console.server import serve_console

    return serve_console(config.console, config.name, operator.call)


@contextmanager
def _stopped_by_signals(stop: threading.Event) -> Iterator[None]:
    numbers = (
        (signal.SIGTERM, signal.SIGINT, signal.SIGHUP) if threading.current_thread() is threading.main_thread() else ()
    )
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
