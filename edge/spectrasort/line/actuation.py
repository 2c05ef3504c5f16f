"""The process that owns the pins. It reads edges, asks the tracker, and writes pins on time; it touches no disk."""

import os
import time
from contextlib import closing

from spectrasort.devices.gpio import ENCODER, PHOTO_EYE, Edge, Pins, open_pins
from spectrasort.line.belt import BeltTracker
from spectrasort.line.channel import Channel
from spectrasort.line.child import run_child
from spectrasort.line.config import Config
from spectrasort.line.indexed import IndexedTracker
from spectrasort.line.messages import Alarm, Inspect, Inspected, Orders, Routed, Switch
from spectrasort.line.realtime import ACTUATION_PRIORITY, forbid_deep_sleep, forbid_pauses, raise_priority
from spectrasort.line.tracker import Command, Tracker
from spectrasort.line.vitals import BEAT_NS, Vitals

_SPIN_NS = 700_000  # a timer can wake us about this late, so the last stretch before a pulse is spent awake
_LAST_LOOK_NS = 100_000
_GRACE_NS = 20_000_000  # a pulse this close to its end may finish when the line halts
_SUPERVISOR_SILENCE_NS, _INSPECTION_SILENCE_NS = 2_000_000_000, 500_000_000
_SILENCE_WITH_VALVE_HELD_NS = 60_000_000

clock = time.monotonic_ns


class Actuation:
    def __init__(self, config: Config, pins: Pins, vitals: Vitals, supervisor: Channel, inspection: Channel) -> None:
        self._pins, self._vitals, self._supervisor, self._inspection = pins, vitals, supervisor, inspection
        pins.wait((), 0)  # ticks from before the tracker's start would look like a racing belt
        start = clock(), pins.level(PHOTO_EYE), vitals.next_item
        self._tracker: Tracker
        if config.belt:
            self._tracker = BeltTracker(config, config.belt, *start)
        else:
            assert config.indexed
            self._tracker = IndexedTracker(config, config.indexed, *start)
        self._interlocks = [name for name in config.inputs if name not in (PHOTO_EYE, ENCODER)]
        self._tripped: set[str] = set()
        # An indexed feeder takes pulses from the tracker; a belt's feeder runs while the line is ready.
        self._ready_pins = [name for name in ("ready", "feeder")[: 2 if config.belt else 1] if name in config.outputs]
        self._fault_pins = [name for name in ("fault",) if name in config.outputs]
        self._orders = Orders(None, feed=False, alarm=False, resumed=0)
        self._sorting = self._ready = self._faulted = False
        for name in self._interlocks:
            self._interlock(name, pins.level(name))

    def run(self) -> None:
        tracker, vitals, pins = self._tracker, self._vitals, self._pins
        channels = [self._supervisor.fileno(), self._inspection.fileno()]
        try:
            while not self._supervisor.closed:
                now = vitals.actuation_beat = clock()
                pulse, deadline = tracker.next_pulse(now), tracker.deadline(now)
                if pulse is not None and deadline is not None and pulse - now <= _SPIN_NS:
                    _spin_until(deadline - _LAST_LOOK_NS)
                    self._hear(pins.wait((), 0))
                    _spin_until(deadline)
                else:
                    wake = min(now + BEAT_NS // 2, deadline or now + BEAT_NS)
                    if pulse is not None:
                        wake = min(wake, pulse - _SPIN_NS)
                    self._hear(pins.wait(channels, max(wake - now, 0) / 1e9))
                    self._read_messages()
                    self._update_state(clock())
                # Never asked ahead of time: after a stall it must see that a pulse would now miss.
                self._carry_out(tracker.advance(clock()))
        finally:
            tracker.orders(now := clock(), None, feeding=False)
            tracker.halt(now)
            self._carry_out(tracker.advance(now))

    def _hear(self, edges: list[Edge]) -> None:
        tracker = self._tracker
        for name, time_ns, active, after_loss in edges:
            if name == PHOTO_EYE:
                tracker.edge(time_ns, active, after_loss)
            elif name == ENCODER and isinstance(tracker, BeltTracker):
                tracker.tick(time_ns, after_loss)
            else:
                self._interlock(name, active)

    def _interlock(self, name: str, active: bool) -> None:
        if active != (name in self._tripped):
            self._tripped ^= {name}
            self._supervisor.send(
                Alarm(name, "Its input is active. The line waits until it clears." if active else None)
            )

    def _read_messages(self) -> None:
        for answer in self._inspection.receive():
            assert isinstance(answer, Inspected)
            self._tracker.inspected(clock(), answer)
        for orders in self._supervisor.receive():
            assert isinstance(orders, Orders)
            if orders.resumed != self._orders.resumed:
                self._tracker.resume(clock())
            self._orders = orders
        self._supervisor.flush()

    def _update_state(self, now: int) -> None:
        vitals, tracker, orders = self._vitals, self._tracker, self._orders
        held = (tracker.busy_until or 0) > now + _GRACE_NS
        silence = _SILENCE_WITH_VALVE_HELD_NS if held else _INSPECTION_SILENCE_NS
        healthy = vitals.seeing and now < vitals.frame_due and now - vitals.inspection_beat < silence
        sorting = bool(healthy and not self._tripped)
        if self._sorting and not sorting:
            tracker.halt(now, _GRACE_NS)
        routing = orders.routing if sorting else None
        recorded = now - vitals.supervisor_beat < _SUPERVISOR_SILENCE_NS
        wanted = orders.feed and (orders.until is None or tracker.upcoming < orders.until)
        ready = bool(routing and wanted and recorded and tracker.cleared)
        faulted = orders.alarm or not recorded or bool(orders.routing and not sorting)
        tracker.orders(now, routing, ready)
        for pins, level, before in (self._ready_pins, ready, self._ready), (self._fault_pins, faulted, self._faulted):
            for name in pins if level != before else ():
                self._pins.set(name, level)
        self._sorting, self._ready, self._faulted = sorting, ready, faulted
        vitals.ready, vitals.drained = ready, not ready and tracker.drained(now)

    def _carry_out(self, commands: list[Command]) -> None:
        """Pins first; nothing else is urgent."""
        vitals, tracker, written = self._vitals, self._tracker, 0
        for command in commands:
            if type(command) is Switch:
                vitals.valve_on = 1
                self._pins.set(*command)
                if command.active:
                    written = clock()
        vitals.valve_on, vitals.next_item = tracker.busy_until is not None, tracker.next_item
        for command in commands:
            if type(command) is Inspect:
                self._inspection.send(command)
            elif type(command) is Routed and command.due_ns and written:
                self._supervisor.send(command._replace(valve_late_us=(written - command.due_ns) / 1e3))
            elif type(command) is not Switch:
                self._supervisor.send(command)
        vitals.in_flight, vitals.beam_empty, vitals.upcoming = tracker.in_flight, tracker.beam_empty, tracker.upcoming


def _spin_until(time_ns: int) -> None:
    while clock() < time_ns:
        pass


def main(config: Config, vitals: Vitals, supervisor: Channel, inspection: Channel) -> None:
    with closing(open_pins(config.gpio, config.inputs, config.outputs)) as pins:
        forbid_pauses()
        forbid_deep_sleep()
        vitals.realtime = raise_priority(ACTUATION_PRIORITY)
        vitals.actuation_beat, vitals.actuation_pid = clock(), os.getpid()
        Actuation(config, pins, vitals, supervisor, inspection).run()
    vitals.actuation_pid = vitals.ready = 0


if __name__ == "__main__":
    run_child(main)
