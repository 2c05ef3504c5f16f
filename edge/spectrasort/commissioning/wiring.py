"""Trials that a person watches: each valve in turn, and the inputs as they change."""

import time
from collections.abc import Iterator

from spectrasort.devices.gpio import ENCODER, PHOTO_EYE, Pins
from spectrasort.line.config import Belt, Config, valve_of

_PULSES, _PAUSE_S = 3, 0.5


def pulse_valves(config: Config, pins: Pins) -> Iterator[str]:
    """Says what is about to happen, and then does it."""
    for name, lane in config.lanes.items():
        yield f'Valve "{name}" on pin {lane.pin}: {_PULSES} pulses of {lane.pulse_ms:g} ms'
        for _ in range(_PULSES):
            time.sleep(_PAUSE_S)
            try:
                pins.set(valve_of(name), True)
                time.sleep(lane.pulse_ms / 1000)
            finally:
                pins.set(valve_of(name), False)


def watch_inputs(config: Config, pins: Pins, seconds: float) -> Iterator[str]:
    """A line for each edge, with what the config makes of it."""
    pins.wait((), 0)
    began = time.monotonic_ns()
    ticks, blocked_at, ticks_at_block, belt = 0, None, 0, config.belt
    while (left_s := seconds - (time.monotonic_ns() - began) / 1e9) > 0:
        for name, time_ns, active, after_loss in pins.wait((), min(left_s, 0.2)):
            stamp = f"{(time_ns - began) / 1e9:9.4f} s"
            if after_loss:
                yield f"{stamp}  edges of {name} were lost"
            if name == ENCODER:
                ticks += 1
            elif name != PHOTO_EYE:
                yield f"{stamp}  {name} {'active' if active else 'idle'}"
            elif active:
                blocked_at, ticks_at_block = time_ns, ticks
                yield f"{stamp}  photo-eye blocked"
            else:
                length = "" if blocked_at is None else _length(belt, time_ns - blocked_at, ticks - ticks_at_block)
                yield f"{stamp}  photo-eye clear{length}"
    if belt and belt.mm_per_tick:
        yield f"The encoder gave {ticks} ticks, which is {ticks * belt.mm_per_tick / seconds:.1f} mm/s."


def _length(belt: Belt | None, blocked_ns: int, ticks: int) -> str:
    after = f" after {blocked_ns / 1e6:.1f} ms"
    if belt and belt.mm_per_tick:
        return f"{after} and {ticks} ticks, which is {ticks * belt.mm_per_tick:.1f} mm"
    return f"{after}, which is {blocked_ns * belt.speed_mm_s / 1e9:.1f} mm at the config's speed" if belt else after
