"""When each frame's light was gathered, and which frames belong to an item.

A free-running spectrometer says nothing about time. All that is known is when a read was called and when it
returned, so each frame gets bounds that surely hold its exposure.
"""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from spectrasort.devices.settings import SpectrometerSettings
from spectrasort.spectra.spectra import Array

_LONG_AGO = -(2**62)
# A bound is carried over only a few frames, and a little short, since the device's clock is not ours.
_MOST_CARRIED, _SHORTEST = 4, 0.98
_SETTLING = 5  # frames


class Frame(NamedTuple):
    start_ns: int
    end_ns: int
    counts: Array


class Stamper:
    """Bounds the start of each exposure. Its end is bounded by the frame's arrival."""

    def __init__(self, settings: SpectrometerSettings) -> None:
        self._exposure, self._latency = round(settings.exposure_ms * 1e6), round(settings.latency_ms * 1e6)
        self._triggered = bool(settings.trigger)
        # The frames that the device already holds are of unknown age, and may have had another exposure time.
        self._calls = deque([_LONG_AGO] * (settings.buffered_frames + 1), settings.buffered_frames + 1)
        self._arrived, self._first, self._carried = _LONG_AGO, True, deque[int]()
        self._in_step = self._since_stall = 0

    def earliest_start(self, called: int, arrived: int, stalled: bool = False) -> int:
        """`stalled` says that this process was held up during the read, or that the frame is not a new one."""
        exposure, latency = self._exposure, self._latency
        self._calls.append(_LONG_AGO if self._first else called)
        # Always true: with room for N frames, this one was not finished when the read N before it was called.
        start = self._calls[0] - exposure - latency
        # Tighter: reads that have to wait, a period apart, show that nothing is queued.
        waited = arrived - called > latency and not stalled
        self._in_step = self._in_step + 1 if waited and arrived - self._arrived <= exposure + latency else 0
        # Just after a stall, a few reads can all be late alike, which looks like being in step.
        self._since_stall = 0 if stalled or arrived - self._arrived > 2 * exposure + latency else self._since_stall + 1
        if self._in_step >= 2 and self._since_stall >= _SETTLING and start > _LONG_AGO:
            start = max(start, min(arrived - exposure, self._arrived) - latency)
            self._carried = deque(start + round(_SHORTEST * exposure * later) for later in range(1, _MOST_CARRIED + 1))
        elif self._triggered and waited:
            start = arrived - exposure - latency
        elif stalled:
            self._carried.clear()
        elif self._carried:  # one late read loses the step, but exposures still follow each other
            start = max(start, self._carried.popleft())
        self._arrived, self._first = arrived, False
        return start


def time_needed_ms(settings: SpectrometerSettings) -> float:
    """How long an item must fill the beam to be sure of its scans."""
    if settings.trigger:
        return settings.period_ms + settings.latency_ms
    if settings.exposure_ms >= 1.5 * settings.latency_ms:
        return (settings.scans + 1) * settings.period_ms + settings.latency_ms
    # Reads of exposures this short need not wait, so the device's queue may be full at any time.
    return (settings.scans + settings.buffered_frames + 2) * settings.period_ms


def within(frames: Iterable[Frame], start_ns: int, end_ns: int | None) -> list[Frame]:
    """Of `frames`, which come newest first, those that lie wholly inside a window, oldest first."""
    inside = []
    for frame in frames:
        if frame.end_ns < start_ns:
            break
        if frame.start_ns >= start_ns and (end_ns is None or frame.end_ns <= end_ns):
            inside.append(frame)
    return inside[::-1]


def choose(frames: Iterable[Frame], start_ns: int, end_ns: int | None, scans: int) -> list[Frame] | None:
    """`scans` frames inside a window: its middle ones, or its first while it has no end yet."""
    if len(inside := within(frames, start_ns, end_ns)) < scans:
        return None
    skip = 0 if end_ns is None else (len(inside) - scans) // 2
    return inside[skip : skip + scans]
