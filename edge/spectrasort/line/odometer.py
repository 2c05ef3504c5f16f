"""How far the belt has moved, in millimetres since the start."""

from bisect import bisect_right
from typing import Protocol

_SPAN = 4  # ticks over which speed is measured
_STEADY = 0.1
_HISTORY = 1 << 15


class Odometer(Protocol):
    speed_doubt: float
    """The share by which `speed` may be off."""

    def travel(self, time: int) -> float: ...

    def time_at(self, travel: float) -> int | None:
        """`None` if the belt has yet to show that it will get there."""

    def speed(self, now: int) -> float | None:
        """Millimetres a nanosecond, or `None` while it is too unsteady to aim a pulse by."""


class FixedSpeed:
    speed_doubt = 0.0

    def __init__(self, speed_mm_s: float, now: int) -> None:
        self._speed, self._start = speed_mm_s / 1e9, now

    def travel(self, time: int) -> float:
        return (time - self._start) * self._speed

    def time_at(self, travel: float) -> int:
        return self._start + int(travel / self._speed) + 1

    def speed(self, now: int) -> float:
        return self._speed


class Encoder:
    """Counts ticks. Between two it interpolates; after the last it extrapolates, but never past the next."""

    speed_doubt = 2 * _STEADY

    def __init__(self, mm_per_tick: float, now: int) -> None:
        self._step, self._times, self._forgotten = mm_per_tick, [now], 0
        self.period_ns: float | None = None
        self._steady = False

    @property
    def ticks(self) -> int:
        return self._forgotten + len(self._times) - 1

    def tick(self, time: int) -> None:
        times = self._times
        times.append(max(time, times[-1] + 1))
        if len(times) > 2 * _SPAN + 1:
            recent, before = times[-1] - times[-1 - _SPAN], times[-1 - _SPAN] - times[-1 - 2 * _SPAN]
            self.period_ns, self._steady = recent / _SPAN, abs(recent - before) <= _STEADY * recent
        if len(times) > 2 * _HISTORY:
            del times[:_HISTORY]
            self._forgotten += _HISTORY

    def travel(self, time: int) -> float:
        times = self._times
        index = max(bisect_right(times, time) - 1, 0)
        period = times[index + 1] - times[index] if index + 1 < len(times) else self.period_ns
        part = min(max(time - times[index], 0) / period, 1) if period else 0
        return (self._forgotten + index + part) * self._step

    def time_at(self, travel: float) -> int | None:
        times = self._times
        whole, part = divmod(max(travel / self._step - self._forgotten, 0), 1)
        index = int(whole)
        period = times[index + 1] - times[index] if index + 1 < len(times) else self.period_ns
        return times[index] + int(part * period) + 1 if index < len(times) and period else None

    def speed(self, now: int) -> float | None:
        if self._steady and self.period_ns and now - self._times[-1] < 2 * self.period_ns:
            return self._step / self.period_ns
        return None
