"""Tracking items along a belt.

Every position is belt travel in millimetres. An item is known by the travel at which its head and its tail passed
the photo-eye, so a point of it meets something `d` downstream at its own travel plus `d`.
"""

from bisect import insort
from collections import deque
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from spectrasort.line.config import Belt, Config, valve_of
from spectrasort.line.messages import Alarm, Inspected
from spectrasort.line.odometer import Encoder, FixedSpeed, Odometer
from spectrasort.line.photo_eye import Sighting
from spectrasort.line.tracker import Item, Tracker, nanoseconds
from spectrasort.verdict import Verdict

MAX_IN_FLIGHT = 5000
_LATEST = 0.25  # of its length: how far past its aim an item may be and still be hit squarely
_LONGEST_MERGE = 10  # pulse widths
_STUCK = 10  # longest items
_OVERSPEED = 1.2
_USUAL_LATENESS_NS = 500_000


class _Valve(NamedTuple):
    pin: str
    place_mm: float
    lag_ns: int
    pulse_ns: int
    waiting: list[Item]


class BeltTracker(Tracker):
    def __init__(self, config: Config, belt: Belt, now: int, blocked: bool, first_item: int = 1) -> None:
        super().__init__(config, now, blocked, first_item)
        self._belt, self._now = belt, now
        self._encoder = Encoder(belt.mm_per_tick, now) if belt.mm_per_tick else None
        self._odometer: Odometer = self._encoder or FixedSpeed(belt.speed_mm_s, now)
        self._valves = {
            name: _Valve(
                valve_of(name),
                belt.eye_to_beam_mm + (lane.distance_mm or 0),
                nanoseconds(lane.lag_ms),
                nanoseconds(lane.pulse_ms),
                [],
            )
            for name, lane in config.lanes.items()
        }
        self._last_valve_mm = max(valve.place_mm for valve in self._valves.values())
        longest_ms = max(lane.lag_ms + lane.pulse_ms for lane in config.lanes.values())
        self._transit_mm = self._last_valve_mm + belt.item_mm[1] + belt.speed_mm_s * longest_ms / 1000
        self._trusted_from_mm = self._transit_mm  # what passed the eye before the start was not seen
        self._fed_until_mm = 0.0
        self._on_belt: dict[int, Item] = {}
        self._oldest = first_item
        self._before_beam: deque[tuple[Item, float, float]] = deque()
        self._in_eye: Item | None = None
        self._ticks_at_entry, self._stuck, self._alarm_again_at = 0, False, now

    @property
    def cleared(self) -> bool:
        return self._odometer.travel(self._now) >= self._transit_mm

    @property
    def beam_empty(self) -> bool:
        newest = self._on_belt.get(self.next_item - 1)
        beyond = self._belt.eye_to_beam_mm + self._belt.beam_mm + self._belt.doubt_mm
        return super().beam_empty and not (newest and newest.tail_mm + beyond > self._odometer.travel(self._now))

    def drained(self, now: int) -> bool:
        return self._odometer.travel(now) > self._fed_until_mm and self.beam_empty and not self.in_flight

    def tick(self, time: int, after_loss: bool = False) -> None:
        assert self._encoder
        self._encoder.tick(time)
        speed = self._odometer.speed(time)
        if after_loss:
            self._lose_place(time, "Encoder ticks were lost. Use an encoder with fewer ticks, or slow the belt.")
        elif speed and speed * 1e9 > _OVERSPEED * self._belt.speed_mm_s:
            self._lose_place(time, f"The belt runs at {speed * 1e9:.0f} mm/s, over belt.speed_mm_s. Slow it.")

    def resume(self, now: int) -> None:
        self._stuck = False

    def next_pulse(self, now: int) -> int | None:
        speed = self._odometer.speed(now)
        aims = [self._aim(valve.waiting[0], valve, speed) for valve in self._valves.values() if valve.waiting and speed]
        return self._odometer.time_at(min(aims)) if aims else None

    def _next_chore(self) -> int | None:
        return self._odometer.time_at(self._before_beam[0][2]) if self._before_beam else None

    def _lose_place(self, now: int, why: str) -> None:
        travel = self._odometer.travel(now)
        if now >= self._alarm_again_at:  # not for every tick of one episode
            self._alarm_again_at = now + nanoseconds(1000)
            self._commands.append(Alarm("encoder", why))
        self._trusted_from_mm = max(self._trusted_from_mm, travel + self._belt.item_mm[1])
        self.halt(now)

    def _entered(self, sighting: Sighting) -> None:
        item = self._in_eye = self._new_item(sighting)
        self._on_belt[item.number], item.head_mm = item, self._odometer.travel(sighting.first_ns)
        self._ticks_at_entry = self._encoder.ticks if self._encoder else 0
        if item.routing is None or item.head_mm < self._trusted_from_mm:
            self._route(item, Verdict.FAULT)

    def _left(self, sighting: Sighting) -> None:
        item, belt, travel = self._in_eye, self._belt, self._odometer.travel
        assert item
        self._in_eye, self._stuck, item.tail_mm = None, False, travel(sighting.last_ns)
        length = item.tail_mm - item.head_mm
        if not sighting.whole:
            self._route(item, Verdict.FAULT)
        elif (
            self._encoder and self._encoder.ticks == self._ticks_at_entry and not self._odometer.speed(sighting.last_ns)
        ):
            self._lose_place(sighting.last_ns, "An item passed while the encoder stood still. Check the encoder.")
        elif length > belt.item_mm[1] + belt.doubt_mm:
            self._commands.append(Alarm("overlong", f"An item of {length:.0f} mm passed: two are touching."))
            self._route(item, Verdict.CROWDED)
        inset = belt.beam_mm / 2 + belt.doubt_mm
        start, end = (travel(time) + belt.eye_to_beam_mm for time in sighting.steady_ns)
        if end - start <= 2 * inset:
            self._route(item, Verdict.STALE)
        if not item.routed:
            self._before_beam.append((item, start + inset, end - inset))

    def _decided(self, item: Item, answer: Inspected) -> None:
        if item.valve:
            insort(self._valves[item.valve].waiting, item, key=lambda each: each.number)
        else:
            self._route(item, answer.verdict)

    def _advance(self, now: int) -> None:
        self._now, travel, speed = now, self._odometer.travel(now), self._odometer.speed(now)
        if self._feeding:
            self._fed_until_mm = travel + self._belt.feeder_to_eye_mm
        for valve in self._valves.values():
            overdue_ns = now - self._off_at.get(valve.pin, now)
            while valve.waiting and self._serve(valve.waiting[0], valve, now, travel, speed):
                del valve.waiting[0]
            if overdue_ns > _USUAL_LATENESS_NS and speed:
                self._report_overrun(valve, overdue_ns, travel, speed)
        while self._before_beam and self._before_beam[0][2] <= travel:
            item, start, end = self._before_beam.popleft()
            if item.routing and not item.routed:
                self._ask(
                    item,
                    item.routing,
                    self._odometer.time_at(start) or now,
                    min(self._odometer.time_at(end) or now, now),
                )
        while self._unrouted and (item := next(iter(self._unrouted.values()))).tail_mm + self._last_valve_mm < travel:
            self._route(item, Verdict.LATE)
        while (oldest := self._on_belt.get(self._oldest)) and (
            oldest.tail_mm + self._transit_mm < travel or len(self._on_belt) > MAX_IN_FLIGHT
        ):
            self._route(self._on_belt.pop(self._oldest), Verdict.FAULT)
            self._oldest += 1
        if self._in_eye and not self._stuck and travel - self._in_eye.head_mm > _STUCK * self._belt.item_mm[1]:
            self._stuck = True
            self._commands.append(Alarm("stuck", "The photo-eye stays blocked. Clear or clean it."))
            self._route(self._in_eye, Verdict.FAULT)

    @staticmethod
    def _aim(item: Item, valve: _Valve, speed: float) -> float:
        """The travel at which to switch on, so that the jet is centred on the item."""
        return (item.head_mm + item.tail_mm) / 2 + valve.place_mm - speed * (valve.lag_ns + valve.pulse_ns / 2)

    def _serve(self, item: Item, valve: _Valve, now: int, travel: float, speed: float | None) -> bool:
        """Fire for an item or give it up, if its time has come."""
        if item.routed:
            return True
        aim = self._aim(item, valve, speed or 0)
        if travel > aim + _LATEST * (item.tail_mm - item.head_mm):
            self._route(item, Verdict.LATE)
        elif travel < aim or speed is None:
            return False
        elif burst := self._burst(item, valve, now, travel, speed):
            wait_mm = max(self._aim(burst[-1], valve, speed) - travel, 0)
            self._pulse(valve.pin, now + round(wait_mm / speed) + valve.pulse_ns)
            for each in burst:
                self._route(each, Verdict.OK, self._odometer.time_at(aim) if each is item else None)
        else:
            self._route(item, Verdict.CROWDED)
        return True

    def _burst(self, first: Item, valve: _Valve, now: int, travel: float, speed: float) -> list[Item] | None:
        """`first` and the followers that its pulse runs into, or `None` if the jet would touch any other item."""
        lag, width = speed * valve.lag_ns, speed * valve.pulse_ns
        reach = self._belt.jet_mm / 2 + self._belt.doubt_mm
        start = travel + lag - valve.place_mm
        end = start + width

        def margin(position: float) -> float:
            return reach + self._odometer.speed_doubt * (position - start + lag)

        for ahead in self._neighbours(first, -1):
            if ahead.tail_mm < start - margin(start):
                break
            if not self._gone(ahead, valve):
                return None
        burst = [first]
        for behind in self._neighbours(first, +1):
            if behind.head_mm > end + margin(end):
                return burst
            if self._gone(behind, valve):
                continue
            end = max(end, (behind.head_mm + behind.tail_mm + width) / 2)
            if behind.routed or behind.valve != first.valve or end - start > _LONGEST_MERGE * width:
                return None
            burst.append(behind)
        unseen_from = self._odometer.travel(self._eye.sighting.first_ns) if self._eye.sighting else travel
        return burst if end + margin(end) < unseen_from else None

    def _report_overrun(self, valve: _Valve, overdue_ns: int, travel: float, speed: float) -> None:
        """A stall drew the pulse out. That cannot be undone, but the bin's owner must know."""
        end = travel + speed * valve.lag_ns - valve.place_mm + self._belt.jet_mm / 2
        reached = (item for item in self._on_belt.values() if end - speed * overdue_ns < item.head_mm < end)
        if count := sum(not self._gone(item, valve) for item in reached):
            held = f"The computer stalled with {valve.pin} open, for {overdue_ns / 1e6:.1f} ms too long"
            self._commands.append(Alarm("overrun", f"{held}. The jet reached {count} of the items behind."))

    def _neighbours(self, item: Item, step: int) -> Iterator[Item]:
        for number in count(item.number + step, step):
            if number not in self._on_belt:
                return
            yield self._on_belt[number]

    def _gone(self, item: Item, valve: _Valve) -> bool:
        """Whether this valve or an earlier one takes the item off the belt."""
        if not (item.valve and item.ejected):
            return False
        own = self._valves[item.valve]
        return own is valve or own.place_mm + self._belt.item_mm[1] < valve.place_mm
