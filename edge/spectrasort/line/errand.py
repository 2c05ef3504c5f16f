"""A few items that the operator passes on purpose: to label them, to check the instrument, or one at a time."""

import threading
from dataclasses import dataclass, field
from typing import Any, Literal

from spectrasort.line.messages import Routed
from spectrasort.verdict import WELL_LIT


@dataclass
class Errand:
    kind: Literal["capture", "check", "step"]
    label: str | None
    count: int
    feeds: bool
    first: int | None = None
    """No earlier item counts. `None` until the line is empty."""
    taken: list[int] = field(default_factory=list)
    skipped: int = 0
    over: threading.Event = field(default_factory=threading.Event)

    @property
    def under_way(self) -> bool:
        return self.first is not None and not self.over.is_set()

    def add(self, routed: Routed) -> None:
        if not self.under_way or routed.item < (self.first or 0):
            return
        if self.kind == "step" or (routed.mode == self.kind and routed.verdict in WELL_LIT):
            self.taken.append(routed.item)
        else:
            self.skipped += 1
        if len(self.taken) == self.count:
            self.over.set()

    def describe(self) -> dict[str, Any]:
        progress = {"taken": len(self.taken), "skipped": self.skipped, "waiting": self.first is None}
        return {"kind": self.kind, "label": self.label, "count": self.count} | progress
