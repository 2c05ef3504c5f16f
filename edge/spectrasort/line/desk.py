"""What the groups of an operator's commands share."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import StringConstraints

from spectrasort.errors import InputError
from spectrasort.line.supervisor import Supervisor

Answer = dict[str, Any]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100, pattern=r"^\P{Cc}*$")]

_PATIENCE_S = 5.0


class Desk:
    """Each public method is a command. It runs on its caller's thread, and returns what the caller is told."""

    def __init__(self, line: Supervisor, beam: threading.Lock) -> None:
        self._line, self._config, self._beam = line, line.config, beam

    @contextmanager
    def _alone_at_the_beam(self) -> Iterator[None]:
        if not self._beam.acquire(blocking=False):
            raise InputError("A reference or a capture is under way. Wait for it, or cancel it.")
        try:
            yield
        finally:
            self._beam.release()

    def _drains(self, given_up: Callable[[], bool] = lambda: False) -> bool:
        """Waits, with the feeder stopped, for what it has already let go."""
        belt, indexed = self._config.belt, self._config.indexed
        transit_s = indexed.retry_ms / 1000 if indexed else 0
        if belt:
            length = belt.feeder_to_eye_mm + max(lane.distance_mm or 0 for lane in self._config.lanes.values())
            transit_s = length / belt.speed_mm_s
        time.sleep(0.05)  # actuation has its orders by then
        return wait_for(lambda: self._line.children.vitals.drained or given_up(), _PATIENCE_S + 3 * transit_s)


def wait_for(condition: Callable[[], object], patience_s: float) -> bool:
    deadline = time.monotonic() + patience_s
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True
