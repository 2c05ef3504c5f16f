"""Keeping actuation and inspection running."""

import logging
import os
import select
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from spectrasort.errors import SpectrasortError
from spectrasort.line.channel import socket_pair
from spectrasort.line.child import Child
from spectrasort.line.config import Config
from spectrasort.line.guard import SUPERVISOR_PATIENCE, Guard
from spectrasort.line.messages import Failed
from spectrasort.line.vitals import attach_vitals, create_vitals

_STARTING_NS = 60_000_000_000
_FROZEN_NS = 1_000_000_000
_LOADING_NS = 30_000_000_000  # a runtime may hold the interpreter while it builds a graph
_MOST_FAILED_STARTS = 5

log = logging.getLogger(__name__)


class Stopped(NamedTuple):
    """A child has gone. If it was actuation, no item before `next_item` will be heard of again."""

    name: str
    next_item: int


class Children:
    def __init__(self, config: Config) -> None:
        self._config, self._descriptor = config, create_vitals()
        self.vitals = attach_vitals(self._descriptor)
        self.vitals.next_item = self.vitals.upcoming = 1
        # We keep both ends of the children's socket, so that either can be replaced alone.
        self._ends = dict(zip(("actuation", "inspection"), socket_pair(), strict=True))
        self._guard = Guard(config, self.vitals, SUPERVISOR_PATIENCE)
        self._failed_starts = Counter[str]()
        self._children = {name: self._start(name) for name in self._ends}
        self.loading_since: int | None = None

    @property
    def pids(self) -> dict[str, int]:
        return {"supervisor": os.getpid()} | {name: child.process.pid for name, child in self._children.items()}

    @property
    def started(self) -> bool:
        return all(map(self._has_beaten, self._children))

    def send(self, name: str, message: object) -> None:
        self._children[name].channel.send(message)

    def wait(self, timeout_s: float) -> None:
        self.vitals.supervisor_beat = time.monotonic_ns()
        select.select([child.channel for child in self._children.values()], [], [], timeout_s)

    def messages(self) -> Iterator[object]:
        """What the children have said, and `Stopped` for each that had died or frozen and is started again."""
        for name, child in list(self._children.items()):
            if frozen := self._frozen(name):
                child.kill()
            child.channel.flush()
            for message in child.channel.receive():
                if isinstance(message, Failed):
                    raise message.error
                yield message
            if child.channel.closed:
                self._bury(name)
                log.error("%s %s, and is being restarted.", name.capitalize(), "froze" if frozen else "stopped")
                self._failed_starts[name] = 0 if self._has_beaten(name) else self._failed_starts[name] + 1
                if self._failed_starts[name] >= _MOST_FAILED_STARTS:
                    raise SpectrasortError(f"{name.capitalize()} does not start. The log above says why.")
                stopped = Stopped(name, self.vitals.next_item)
                self._children[name] = self._start(name)
                yield stopped

    def close(self) -> Iterator[object]:
        """Stop both, and give their last messages."""
        for name, child in self._children.items():
            child.channel.hang_up()
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(3)
            yield from child.channel.receive()
            self._bury(name)
        self._guard.stop()
        for end in self._ends.values():
            end.close()
        os.close(self._descriptor)
        yield Stopped("actuation", self.vitals.next_item)

    def _start(self, name: str) -> Child:
        return Child(name, self._config, self._descriptor, self._ends[name])

    def _bury(self, name: str) -> None:
        if name == "actuation":
            self._guard.take_pins()
        else:
            self.vitals.seeing = 0
        self._children[name].kill()
        self._children[name].channel.close()

    def _has_beaten(self, name: str) -> bool:
        return bool(getattr(self.vitals, f"{name}_beat") > self._children[name].started_ns)

    def _frozen(self, name: str) -> bool:
        """A running actuation is the guard's to watch."""
        now, vitals = time.monotonic_ns(), self.vitals
        if not self._has_beaten(name):
            return now - self._children[name].started_ns > _STARTING_NS
        if name == "actuation" or (self.loading_since and now - self.loading_since < _LOADING_NS):
            return False
        return bool(now - min(vitals.inspection_beat, vitals.frame_due) > _FROZEN_NS)
