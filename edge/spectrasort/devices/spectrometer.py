"""What a spectrometer driver provides, and the corrections that all of them share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Protocol

import numpy as np

from spectrasort.devices.settings import SpectrometerSettings
from spectrasort.errors import InputError, some
from spectrasort.spectra.spectra import Array
from spectrasort.text import find

CLIPPED = 0.995
"""The share of full scale that counts as saturated: gain normalisation can leave a clipped pixel just under it."""
ENTRY_POINTS = "spectrasort.spectrometers"
_BUILT_IN = {
    "seabreeze": "spectrasort.devices.ocean_usb:OceanUsb",
    "ocean-serial": "spectrasort.devices.ocean_serial:OceanSerial",
    "simulated": "spectrasort.simulation.spectrometer:SimulatedSpectrometer",
}


@dataclass(frozen=True, eq=False)
class Instrument:
    name: str
    """Model and serial number. References belong to it."""
    wavelengths: Array
    full_scale: float
    dark_pixels: Sequence[int] = ()
    linearity: Sequence[float] = ()
    """Coefficients, constant first, of the polynomial in net counts by which counts are divided."""


class Spectrometer(Protocol):
    """Built from `SpectrometerSettings`. Any exception closes it, and it is built again when the device is back."""

    instrument: Instrument

    def set_exposure(self, exposure_ms: float) -> None: ...

    def read(self) -> Array | None:
        """Wait for the next frame of raw counts. `None` if an external trigger has not come yet."""

    def close(self) -> None: ...


def find_driver(name: str) -> Callable[[SpectrometerSettings], Spectrometer]:
    if name in _BUILT_IN:
        point = EntryPoint(name, _BUILT_IN[name], ENTRY_POINTS)
    elif known := find(name, (plugged := entry_points(group=ENTRY_POINTS)).names):
        point = plugged[known]
    else:
        raise InputError(
            f'There is no spectrometer driver "{name}", only {some([*_BUILT_IN, *sorted(plugged.names)])}.'
        )
    driver: Callable[[SpectrometerSettings], Spectrometer] = point.load()
    return driver


class Corrections:
    """Electric dark, nonlinearity and boxcar, in that order. Applied alike to items and to references."""

    def __init__(self, instrument: Instrument, settings: SpectrometerSettings) -> None:
        if settings.electric_dark and not instrument.dark_pixels:
            raise InputError(f"{instrument.name} has no masked pixels. Take electric_dark out of the config.")
        if settings.nonlinearity and not instrument.linearity:
            raise InputError(
                f"{instrument.name} holds no nonlinearity coefficients. Take nonlinearity out of the config."
            )
        self._dark_pixels, self._electric_dark = list(instrument.dark_pixels), settings.electric_dark
        self._linearity = instrument.linearity[::-1] if settings.nonlinearity else ()
        self._window = np.ones(2 * settings.boxcar + 1)
        self._overlap = np.convolve(np.ones(len(instrument.wavelengths)), self._window, "same")

    def __call__(self, counts: Array) -> Array:
        if self._electric_dark or self._linearity:
            level = counts[self._dark_pixels].mean() if self._dark_pixels else 0.0
            counts = counts - level
            if self._linearity:
                counts /= np.polyval(self._linearity, counts)
            if not self._electric_dark:
                counts += level
        return np.convolve(counts, self._window, "same") / self._overlap if len(self._window) > 1 else counts
