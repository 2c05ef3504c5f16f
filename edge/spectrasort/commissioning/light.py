"""Measurements of the spectrometer: how its frames come, and what exposure suits."""

import time
from pathlib import Path

import numpy as np

from spectrasort.devices.settings import SpectrometerSettings
from spectrasort.devices.spectrometer import CLIPPED, Spectrometer
from spectrasort.errors import InputError
from spectrasort.files import write_bytes
from spectrasort.line.messages import Measure
from spectrasort.line.reader import measure, read_frame
from spectrasort.model.file import Model
from spectrasort.spectra.spectra import Array

TARGET = 0.8
"""The share of full scale for the brightest item."""
_LONGEST_MS, _TRIES = 2000, 10


def time_frames(device: Spectrometer, settings: SpectrometerSettings) -> tuple[float, int | None]:
    """The milliseconds that a frame takes beyond its exposure, and how many wait in the device after a pause.

    The second is `None` where a frame travels so slowly that an old one cannot be told from a new one.
    """
    count = settings.buffered_frames + 4

    def waits_ms() -> Array:
        times = [time.perf_counter()]
        for _ in range(count):
            read_frame(device)
            times.append(time.perf_counter())
        return 1000 * np.diff(times)

    waits_ms()
    period_ms = float(np.median(waits_ms()))
    time.sleep((count + 0.5) * period_ms / 1000)
    # Each frame that waited saves a period, and the one under way saves half.
    buffered = int(count - waits_ms().sum() / period_ms)
    latency_ms = max(period_ms - settings.exposure_ms, 0)
    return latency_ms, max(buffered, 0) if latency_ms < settings.exposure_ms else None


def write_noise(path: Path, model: Model, noise: Array) -> None:
    """A table of one row, as `train --noise` takes it."""
    header = ",".join(f"{band} {model.manifest.unit}" for band in model.manifest.grid)
    write_bytes(path, f"{header}\n{','.join(f'{value:.6g}' for value in noise)}\n".encode())


def suggest_exposure(device: Spectrometer, settings: SpectrometerSettings, used: Array) -> tuple[float, float]:
    """An exposure that brings what is in the beam near `TARGET` on the pixels `used`, and the share that it gives."""
    full_scale, exposure_ms = device.instrument.full_scale, settings.exposure_ms
    tried: dict[float, float] = {}
    while exposure_ms not in tried and len(tried) < _TRIES:
        try:
            peaks = measure(device, settings, Measure(exposure_ms, 2), lambda: None).peaks / full_scale
        except InputError:  # the instrument cannot do this exposure, so go halfway back
            tried[exposure_ms] = np.inf
            exposure_ms = _rounded((exposure_ms + min(tried, key=tried.__getitem__)) / 2)
            continue
        peak = tried[exposure_ms] = float(peaks[used].max())
        if abs(peak - TARGET) < 0.05:
            break
        dark = min(float(peaks.min()), peak / 2)
        factor = 0.25 if peak >= CLIPPED else (TARGET - dark) / max(peak - dark, 1e-3)
        exposure_ms = _rounded(min(exposure_ms * factor, _LONGEST_MS))
    device.set_exposure(settings.exposure_ms)
    if not (usable := {ms: peak for ms, peak in tried.items() if peak < CLIPPED}):
        raise InputError("The detector saturates at every exposure. Put an item in the beam, or dim the lamp.")
    return min(usable.items(), key=lambda pair: abs(pair[1] - TARGET))


def _rounded(exposure_ms: float) -> float:
    """Some instruments take only whole milliseconds."""
    return float(round(exposure_ms)) if exposure_ms >= 1 else float(f"{exposure_ms:.2g}")
