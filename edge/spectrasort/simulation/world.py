"""Where each item physically is, and the bin that it lands in, from the pins' history alone."""

import math
import random
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import NamedTuple

from spectrasort.simulation.rig import BeltPlan, Rig

FLOOR = "floor"
"""Where an item lands that a valve only grazed."""
NOTICE_NS = 15_000_000
"""No pin affects the photo-eye sooner than this, so its edges can be worked out ahead."""
NEVER = 2**62

_JITTER, _PATTERN = 0.1, 4093
_FALL_NS = 3_000_000


class Passage(NamedTuple):
    """The `item`-th item fed, and when it covers some place."""

    item: int
    enter_ns: int
    leave_ns: int


class World(ABC):
    def __init__(self, rig: Rig) -> None:
        self._plan, self._feeder = rig.plan, rig.pin("feeder")
        self._limit = rig.plan.items or NEVER

    @abstractmethod
    def at_eye(self, start_ns: int, end_ns: int) -> Iterator[Passage]: ...

    @abstractmethod
    def in_beam(self, start_ns: int, end_ns: int) -> Iterator[tuple[int, float]]:
        """The items lit during an exposure, each with its share of the light."""

    @abstractmethod
    def landing(self, passage: Passage, valves: Mapping[str, list[int]]) -> str:
        """The bin of the item that made this passage of the eye. `valves` has the changes of each lane's pin."""

    @abstractmethod
    def fed(self, now: int) -> int:
        """How many items have passed the eye."""

    @abstractmethod
    def issued(self, now: int) -> int:
        """How many items have left the hopper."""

    def ticks(self, start_ns: int, end_ns: int) -> Iterator[int]:
        return iter(())


def _open_ns(changes: list[int], lag_ms: float, start_ns: int, end_ns: int) -> int:
    """For how long a valve, which opens and shuts late by its lag, is open between two times."""
    start, end = start_ns - round(lag_ms * 1e6), end_ns - round(lag_ms * 1e6)
    first = bisect_right(changes, start)
    times = [start] * (first % 2) + changes[first : bisect_left(changes, end)] + [end]
    return sum(shut - opened for opened, shut in zip(times[::2], times[1::2], strict=False))


class BeltWorld(World):
    """The belt has numbered spots, unevenly spaced. A spot gets an item if the feeder runs as it passes under."""

    def __init__(self, rig: Rig, belt: BeltPlan) -> None:
        super().__init__(rig)
        self._belt, draw = belt, random.Random(rig.plan.seed).uniform
        self._spots = [0.0, *accumulate(belt.pitch_mm * draw(1 - _JITTER, 1 + _JITTER) for _ in range(_PATTERN))]
        stages = belt.speeds or ((1.0, 1.0),)
        self._speeds = [belt.speed_mm_s * share for _, share in stages]
        self._seconds = [0.0, *accumulate(seconds for seconds, _ in stages)]
        self._millimetres = [0.0, *accumulate(belt.speed_mm_s * seconds * share for seconds, share in stages)]
        self._eye_mm = belt.item_mm + 2 * belt.speed_mm_s * NOTICE_NS / 1e9  # from the feeder
        self._switched_at: list[int] = []  # the spot that was next at each change of the feeder
        self._fed_by: list[int] = []  # and how many items had been fed by then

    def at_eye(self, start_ns: int, end_ns: int) -> Iterator[Passage]:
        for item, head in self._covering(self._eye_mm, self._eye_mm, start_ns, end_ns):
            yield Passage(item, self._when(head + self._eye_mm), self._when(head + self._eye_mm + self._belt.item_mm))

    def in_beam(self, start_ns: int, end_ns: int) -> Iterator[tuple[int, float]]:
        belt = self._belt
        near = self._eye_mm + belt.eye_to_beam_mm - belt.beam_mm / 2
        far = near + belt.beam_mm
        for item, head in self._covering(near, far, start_ns, end_ns):
            # Wholly in the beam for some of the exposure, and on average half in it while an end crosses.
            times = [self._when(head + mm) for mm in (near, far, near + belt.item_mm, far + belt.item_mm)]
            first, full, fading, gone = (min(max(time, start_ns), end_ns) for time in times)
            yield item, (gone - first + fading - full) / 2 / (end_ns - start_ns)

    def landing(self, passage: Passage, valves: Mapping[str, list[int]]) -> str:
        belt = self._belt
        at_beam = self._moved(passage.enter_ns) + belt.eye_to_beam_mm
        for lane, valve in sorted(self._plan.valves.items(), key=lambda pair: pair[1].distance_mm):
            enter = self._when(at_beam + valve.distance_mm - belt.jet_mm / 2)
            leave = self._when(at_beam + valve.distance_mm + belt.jet_mm / 2 + belt.item_mm)
            if blown_ns := _open_ns(valves[lane], valve.lag_ms, enter, leave):
                return lane if 2 * blown_ns >= min(valve.pulse_ms * 1e6, leave - enter) else FLOOR
        return self._plan.fallback

    def fed(self, now: int) -> int:
        return min(
            self._fed_before(self._spot_after(self._moved(now) - self._eye_mm - self._belt.item_mm)), self._limit
        )

    def issued(self, now: int) -> int:
        return self._fed_before(self._spot_after(self._moved(now)))

    def ticks(self, start_ns: int, end_ns: int) -> Iterator[int]:
        if step := self._belt.mm_per_tick:
            for tick in range(int(self._moved(start_ns) / step) + 1, int(self._moved(end_ns) / step) + 1):
                yield self._when(tick * step)

    def _moved(self, time_ns: int) -> float:
        laps, seconds = divmod((time_ns - self._plan.start_ns) / 1e9, self._seconds[-1])
        stage = bisect_right(self._seconds, seconds) - 1
        return (
            laps * self._millimetres[-1]
            + self._millimetres[stage]
            + (seconds - self._seconds[stage]) * self._speeds[stage]
        )

    def _when(self, moved_mm: float) -> int:
        laps, millimetres = divmod(moved_mm, self._millimetres[-1])
        stage = bisect_right(self._millimetres, millimetres) - 1
        seconds = self._seconds[stage] + (millimetres - self._millimetres[stage]) / self._speeds[stage]
        return self._plan.start_ns + round((laps * self._seconds[-1] + seconds) * 1e9)

    def _spot_after(self, moved_mm: float) -> int:
        laps, millimetres = divmod(moved_mm, self._spots[-1])
        return int(laps) * _PATTERN + bisect_left(self._spots, millimetres)

    def _fed_before(self, spot: int) -> int:
        for time_ns in self._feeder.changes[len(self._switched_at) :]:
            next_spot, was_running = self._spot_after(self._moved(time_ns)), len(self._switched_at) % 2
            self._fed_by.append(sum(self._fed_by[-1:]) + (next_spot - self._switched_at[-1] if was_running else 0))
            self._switched_at.append(next_spot)
        change = bisect_right(self._switched_at, spot) - 1
        return 0 if change < 0 else self._fed_by[change] + (0 if change % 2 else spot - self._switched_at[change])

    def _covering(self, near_mm: float, far_mm: float, start_ns: int, end_ns: int) -> Iterator[tuple[int, float]]:
        """Items that touch a stretch of the machine in a span of time, with the belt's travel when each was fed."""
        first = self._spot_after(self._moved(start_ns) - far_mm - self._belt.item_mm)
        item = self._fed_before(first)
        for spot in range(first, self._spot_after(self._moved(end_ns) - near_mm)):
            if item < min(following := self._fed_before(spot + 1), self._limit):
                yield item, spot // _PATTERN * self._spots[-1] + self._spots[spot % _PATTERN]
            item = following


class IndexedWorld(World):
    """Each pulse drops the item that is held, past the valves, and fetches the next."""

    def at_eye(self, start_ns: int, end_ns: int) -> Iterator[Passage]:
        changes = self._feeder.changes
        fetch_ns = NOTICE_NS + round(self._plan.fetch_ms * 1e6)
        first = max(math.ceil(bisect_left(changes, start_ns - NOTICE_NS) / 2) - 1, 0)
        for item in range(first, min(math.ceil(bisect_left(changes, end_ns - fetch_ns) / 2), self._limit)):
            enter = changes[2 * item] + fetch_ns
            dropped = changes[2 * item + 2] + NOTICE_NS if 2 * item + 2 < len(changes) else NEVER
            yield Passage(item, enter, max(dropped, enter + 1))

    def in_beam(self, start_ns: int, end_ns: int) -> Iterator[tuple[int, float]]:
        for item, enter, leave in self.at_eye(start_ns, end_ns):
            yield item, max(min(leave, end_ns) - max(enter, start_ns), 0) / (end_ns - start_ns)

    def landing(self, passage: Passage, valves: Mapping[str, list[int]]) -> str:
        for lane, valve in self._plan.valves.items():
            if open_ns := _open_ns(valves[lane], valve.lag_ms, passage.leave_ns, passage.leave_ns + _FALL_NS):
                return lane if open_ns == _FALL_NS else FLOOR
        return self._plan.fallback

    def fed(self, now: int) -> int:
        return min(max(math.ceil(bisect_left(self._feeder.changes, now - NOTICE_NS) / 2) - 1, 0), self._limit)

    def issued(self, now: int) -> int:
        return math.ceil(bisect_left(self._feeder.changes, now) / 2)


def open_world(rig: Rig) -> World:
    return BeltWorld(rig, rig.plan.belt) if rig.plan.belt else IndexedWorld(rig)
