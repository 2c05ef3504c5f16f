"""Whether a config's geometry leaves enough time, and whether its lanes fit a model."""

import math
from collections.abc import Iterator

from spectrasort.devices.gpio import DRIVERS
from spectrasort.errors import InputError, some
from spectrasort.line.config import Belt, Config
from spectrasort.line.exposures import time_needed_ms
from spectrasort.model.manifest import Manifest
from spectrasort.text import find


def check_timing(config: Config, source: object) -> None:
    if config.belt and (faults := list(_belt_faults(config, config.belt))):
        raise InputError("\n".join(f"{source}: {fault}" for fault in faults))


def decision_allowance_ms(config: Config) -> float:
    """From the end of an item's light until the first valve must be driven. A feeder has only its budget."""
    if not (belt := config.belt):
        return config.inference.budget_ms
    head_start_mm = belt.beam_mm / 2 + belt.doubt_mm - belt.item_mm[1] / 2
    return min(
        ((lane.distance_mm or 0) + head_start_mm) / belt.speed_mm_s * 1000 - lane.lag_ms - lane.pulse_ms / 2
        for lane in config.lanes.values()
    )


def _belt_faults(config: Config, belt: Belt) -> Iterator[str]:
    speed, spectrometer, (shortest, longest) = belt.speed_mm_s, config.spectrometer, belt.item_mm
    lit_mm = max(shortest - belt.beam_mm - 2 * belt.doubt_mm, 0)
    needed_ms = time_needed_ms(spectrometer)
    if lit_mm / speed * 1000 < needed_ms:
        cure = (
            f"Slow the belt to {math.floor(lit_mm / needed_ms * 1000)} mm/s or expose less"
            if lit_mm
            else "Narrow the beam"
        )
        yield (
            f"an item of {shortest:g} mm fills the beam for {lit_mm:g} mm, which at {speed:g} mm/s is "
            f"{lit_mm / speed * 1000:.1f} ms, but {spectrometer.scans} × {spectrometer.exposure_ms:g} ms with "
            f"{spectrometer.latency_ms:g} ms of latency may need {needed_ms:.1f} ms. {cure}."
        )
    if shortest / speed * 1000 < 2 * config.gpio.debounce_ms:
        yield (
            f"an item of {shortest:g} mm passes the photo-eye in {shortest / speed * 1000:.1f} ms, too close to "
            f"gpio.debounce_ms = {config.gpio.debounce_ms:g} to be told from a bounce. Lower it."
        )
    for name, lane in config.lanes.items():
        # The decision can start when the item's tail has passed, and the pulse is centred on its middle.
        busy_ms = config.gpio.debounce_ms + config.inference.budget_ms + lane.lag_ms + lane.pulse_ms / 2
        distance = lane.distance_mm or 0
        if (spare_ms := (distance - longest / 2) / speed * 1000) < busy_ms:
            yield (
                f'valve "{name}" is {distance:g} mm from the beam, which at {speed:g} mm/s leaves '
                f"{max(spare_ms, 0):.0f} ms after a {longest:g} mm item has passed, but the decision "
                f"({config.inference.budget_ms:g} ms), the debounce, the valve's lag and half its pulse take "
                f"{busy_ms:.0f} ms. "
                f"Move the valve beyond {math.ceil(longest / 2 + busy_ms * speed / 1000)} mm or slow the belt."
            )
    if belt.mm_per_tick and speed / belt.mm_per_tick > (most := DRIVERS[config.gpio.driver].most_ticks_per_second):
        yield (
            f"{speed:g} mm/s at {belt.mm_per_tick:g} mm a tick is {speed / belt.mm_per_tick:.0f} ticks a second, and "
            f"the {config.gpio.driver} driver holds {most}. Use an encoder with fewer ticks."
        )


def lanes_by_class(config: Config, manifest: Manifest, source: object) -> dict[str, str]:
    """The lane of each of the model's classes."""
    lanes: dict[str, str] = {}
    listed = {name: lane.classes for name, lane in config.lanes.items()} | {
        config.fallback.name: config.fallback.classes
    }
    for lane, names in listed.items():
        for name in names:
            if (known := find(name, manifest.classes)) is None:
                raise InputError(
                    f'{source}: lane "{lane}" takes "{name}", but the model\'s classes are {some(manifest.classes)}.'
                )
            if lanes.setdefault(known, lane) != lane:
                raise InputError(f'{source}: class "{name}" goes to both "{lanes[known]}" and "{lane}". Choose one.')
    if homeless := [name for name in manifest.classes if name not in lanes]:
        raise InputError(f"{source}: class {some(homeless)} has no lane. Add it to the classes of one.")
    for name in manifest.thresholds.protect:
        if config.fallback.classes and lanes[name] != config.fallback.name:
            raise InputError(
                f'{source}: the model protects "{name}" by doubting it, and doubtful items land among '
                f'{some(config.fallback.classes)}. Send "{name}" to the fallback lane instead, '
                "or give every class a valve."
            )
    return lanes
