"""A simulated spectrometer. It runs freely, holds its newest frame, and tells nobody when it exposed."""

import time

import numpy as np

from spectrasort.devices.settings import SpectrometerSettings
from spectrasort.devices.spectrometer import Instrument
from spectrasort.errors import DeviceError
from spectrasort.simulation.rig import Conditions, Rig
from spectrasort.simulation.world import open_world
from spectrasort.spectra.spectra import Array

MASKED_PIXELS = 4
"""They come last. Their noise is always on, so no two frames are equal even when spectra are replayed exactly."""
DARK_COUNTS = 1500.0
_READ_NOISE = 4.0
_TRANSFER_NS, _SHORTEST_PERIOD_NS = 50_000, 1_000_000


class SimulatedSpectrometer:
    def __init__(self, settings: SpectrometerSettings) -> None:
        self._rig = rig = Rig(settings.options["rig"])
        if rig.conditions.spectrometer == "unplugged":
            raise DeviceError("The simulated spectrometer is unplugged.")
        self._world, self._random = open_world(rig), np.random.default_rng()
        self._lamp = rig.pin("lamp") if "lamp" in rig.plan.pins else None
        self._shutter = rig.pin("shutter")
        with np.load(rig.folder / "light.npz") as light:  # in counts a millisecond
            self._items, self._empty = light["items"], light["empty"]
            pixels = len(self._empty)
            masked = range(pixels - MASKED_PIXELS, pixels)
            self.instrument = Instrument(
                f"simulated {rig.plan.start_ns:x}", light["wavelengths"], float(light["full_scale"]), masked
            )
        self._last = np.zeros(pixels)
        self.set_exposure(settings.exposure_ms)

    def set_exposure(self, exposure_ms: float) -> None:
        self._exposure_ms, self._exposure_ns = exposure_ms, max(round(exposure_ms * 1e6), 1)
        self._period_ns = max(self._exposure_ns, _SHORTEST_PERIOD_NS)
        self._ended_ns = time.monotonic_ns()

    def read(self) -> Array:
        finished = (time.monotonic_ns() - _TRANSFER_NS - self._ended_ns) // self._period_ns
        end = self._ended_ns = self._ended_ns + max(finished, 1) * self._period_ns
        if (wait_ns := end + _TRANSFER_NS - time.monotonic_ns()) > 0:
            time.sleep(wait_ns / 1e9)
        conditions = self._rig.conditions
        match conditions.spectrometer:
            case "unplugged":
                raise DeviceError("The simulated spectrometer is unplugged.")
            case "hung":
                time.sleep(3600)
            case "garbage":
                return self._random.uniform(0, 0.9 * self.instrument.full_scale, len(self._last))
            case "short":
                return self._last[::2]
            case "repeating":
                return self._last
        lit = not self._shutter.active and (self._lamp is None or self._lamp.active)
        self._last = self._expose(end - self._exposure_ns, end, conditions, lit)
        return self._last

    def close(self) -> None:
        pass

    def _expose(self, start_ns: int, end_ns: int, conditions: Conditions, lit: bool) -> Array:
        shares = list(self._world.in_beam(start_ns, end_ns))
        counts: Array = self._empty * (1 - sum(share for _, share in shares))
        for item, share in shares:
            counts += share * self._shifted(self._items[self._rig.row_of(item, conditions)], conditions.shift_nm)
        counts *= lit * conditions.light * self._exposure_ms
        if self._rig.plan.shot_noise:
            counts += self._random.normal(size=len(counts)) * np.sqrt(counts.clip(0) + _READ_NOISE**2)
        counts[-MASKED_PIXELS:] = self._random.normal(0, _READ_NOISE, MASKED_PIXELS)
        counts += DARK_COUNTS
        np.minimum(counts, self.instrument.full_scale, out=counts)
        return counts.round().clip(0) if self._rig.plan.round_counts else counts

    def _shifted(self, item: Array, shift_nm: float) -> Array:
        if not shift_nm:
            return item
        axis, lamp = self.instrument.wavelengths[:-MASKED_PIXELS], self._empty[:-MASKED_PIXELS]
        order = np.argsort(axis)
        shares = np.interp(axis + shift_nm, axis[order], (item[:-MASKED_PIXELS] / lamp)[order])
        return np.pad(shares * lamp, (0, MASKED_PIXELS))
