"""What the tracker and the three processes say to each other. Times are nanoseconds on the monotonic clock."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from spectrasort.errors import SpectrasortError
from spectrasort.verdict import Decision, Verdict

if TYPE_CHECKING:
    from spectrasort.spectra.spectra import Array


Mode = Literal["sort", "audit", "shadow", "collect", "capture", "check"]
"""How an item was handled. Only in the first does a valve fire."""
ORDINARY = ("sort", "audit", "shadow")
"""The modes of items that the model decides in the course of production."""


class Routing(NamedTuple):
    """Names one setup (a model with its references) and gives each class its lane. An item keeps the one it met."""

    setup: int
    lanes: Mapping[str, str]
    mode: Mode = "sort"


# Supervisor to actuation.


class Orders(NamedTuple):
    routing: Routing | None
    feed: bool
    alarm: bool
    resumed: int
    """Goes up when the operator resumes, so that a stuck item is tried again."""
    until: int | None = None
    """The feeder stops before it lets this item through."""


# Supervisor to inspection.


class Setup(NamedTuple):
    number: int
    instrument: str
    model: Path | None
    """`None` while the line only collects."""
    variant: str | None
    dark: Array | None
    white: Array | None
    noise: Array | None = None
    """Of the mean of an item's scans, on the model's grid, if items may be released early."""


class Measure(NamedTuple):
    """Take frames for a reference."""

    exposure_ms: float
    scans: int


# Between actuation and inspection.


class Inspect(NamedTuple):
    item: int
    setup: int
    start_ns: int
    end_ns: int | None
    """`None` while the item is held in the beam."""
    may_stop: bool = False


class Inspected(NamedTuple):
    item: int
    verdict: Verdict
    decision: Decision | None = None
    exposure_ns: tuple[int, int] | None = None
    stopped_at: int | None = None
    """The number of scans, if they were not all needed."""


# To the supervisor.


class Routed(NamedTuple):
    item: int
    detected_ns: int
    setup: int | None
    lane: str
    verdict: Verdict
    decision: Decision | None
    exposure_ns: tuple[int, int] | None
    decision_us: float | None
    """From the end of the item's light until the tracker had the decision."""
    due_ns: int | None
    """When its valve was meant to be switched on."""
    mode: Mode = "sort"
    stopped_at: int | None = None
    valve_late_us: float | None = None


class Alarm(NamedTuple):
    name: str
    detail: str | None
    """`None` ends it."""


class Failed(NamedTuple):
    """A child's last words."""

    error: SpectrasortError


class Seen(NamedTuple):
    """The spectrum that an item was judged on."""

    item: int
    setup: int
    decision: Decision
    spectrum: bytes


class Opened(NamedTuple):
    name: str
    wavelengths: Array
    full_scale: float


class NotMeasured(NamedTuple):
    reason: str


class Measured(NamedTuple):
    mean: Array
    deviation: Array
    peaks: Array
    """Each pixel's highest raw count."""


# Tracker to pins.


class Switch(NamedTuple):
    pin: str
    active: bool
