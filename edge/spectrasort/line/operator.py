"""The one control interface. The socket and the console both go through `Operator.call`."""

import json
import threading
from collections.abc import Callable
from functools import cache
from inspect import getmembers, ismethod
from typing import Any

from pydantic import ValidationError, validate_call

from spectrasort.errors import InputError
from spectrasort.line.capturing import Capturing
from spectrasort.line.desk import Answer
from spectrasort.line.products import Products
from spectrasort.line.referencing import Referencing
from spectrasort.line.running import Running
from spectrasort.line.supervisor import Supervisor
from spectrasort.line.views import Views
from spectrasort.schema import refusal

_LONGEST_RECORD = 300

_checked: Callable[[Callable[..., Answer]], Callable[..., Answer]] = cache(validate_call)


class Operator:
    def __init__(self, line: Supervisor) -> None:
        self._journal, beam = line.journal, threading.Lock()
        views = Views(line, beam)
        self._commands = {
            name: (method, desk is not views)
            for desk in (views, *(kind(line, beam) for kind in (Running, Referencing, Capturing, Products)))
            for name, method in getmembers(desk, ismethod)
            if not name.startswith("_")
        }

    def call(self, command: str, arguments: dict[str, Any] | None = None, by: str = "the service") -> Answer:
        """Some commands wait for items, so call from a thread that may. Each change is journalled with who made it."""
        if command not in self._commands:
            raise InputError(f"There is no such command, only {', '.join(self._commands)}.")
        method, changes = self._commands[command]
        try:
            answer = (_checked(method) if arguments or method.__code__.co_argcount > 1 else method)(**arguments or {})
        except ValidationError as error:
            raise refusal(error, command) from None
        if changes:
            given = json.dumps(arguments, ensure_ascii=False)[:_LONGEST_RECORD] if arguments else ""
            self._journal.event("change", f"{by}: {command} {given}".rstrip())
        return answer
