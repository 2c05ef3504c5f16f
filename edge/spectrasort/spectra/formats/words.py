"""What files call their axis and their signal."""

import re
from typing import NamedTuple

import numpy as np

from spectrasort.errors import InputError, some
from spectrasort.spectra.signal import Signal, Unit
from spectrasort.spectra.spectra import Array

AXIS_NAME = re.compile(
    r"wave|lambda|λ|波长|波数|longueur|longitud|wellen|cm\^?-1|1/cm|^\W*(?:wl|wv|wn|nm|w|x)(?:\s*[(\[].*)?\W*$", re.I
)
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "stdev", "合计", "总计", "平均值"}
LEAST_WAVELENGTH = 100
"""Smaller numbers are more likely values or sample numbers than an axis."""


class AxisScale(NamedTuple):
    """A file's axis, times `factor`, is in `unit`."""

    unit: Unit | None = None
    factor: float = 1

    def __call__(self, axis: Array) -> Array:
        return axis if self.factor == 1 else (axis * self.factor).round(6)


class Stated(NamedTuple):
    signal: Signal | None = None
    percent: bool | None = None


_SCALES = {
    r"cm\s*\^?[-−]1|cm⁻¹|1\s*/\s*cm|wave\s*number|波数": AxisScale(Unit.WAVENUMBER),
    r"(?<![a-z])[µμu]m\b|micro(?:n|met)": AxisScale(Unit.NM, 1000),
    r"(?<![a-z])nm(?![a-z])|nanomet": AxisScale(Unit.NM),
}
_SIGNALS = {
    r"absorbance|absorbanz|^abs\b(?![. ]*irr)|log\W*1/[rt]|吸光度": Signal.ABSORBANCE,
    r"reflect(?:ance|ion)|reflexion|^%\s*r$|^r\s*\(?%\)?$|反射率": Signal.REFLECTANCE,
    r"transmi(?:ttance|ssion)|^%\s*t$|^t\s*\(?%\)?$|透[过射]率": Signal.TRANSMITTANCE,
    r"\bcounts\b": Signal.COUNTS,
}


def is_summary(name: str, before: str) -> bool:
    """Whether a row or column was added by a spreadsheet, given the name of the one before it.

    `average` and `std` can be grades. Only the second is known for what it is, when it follows a mean.
    """
    return (name := name.lower()) in _SUMMARIES or (name == "std" and before.strip().lower() in _SUMMARIES)


def scale_in(words: str) -> AxisScale:
    return next((scale for pattern, scale in _SCALES.items() if re.search(pattern, words, re.I)), AxisScale())


def signal_in(words: str) -> Stated:
    signal = next((signal for pattern, signal in _SIGNALS.items() if re.search(pattern, words.strip(), re.I)), None)
    return Stated(signal, True if signal and signal.is_ratio and re.search("%|percent", words, re.I) else None)


def one_signal(stated: set[Stated], source: object) -> Stated:
    """The signal of spectra that make one table. Those that state none are taken to agree."""
    signals = {signal for signal, _ in stated if signal}
    if len(signals) > 1:
        raise InputError(f"{source} mixes {some(sorted(signals))}. Keep each signal in a table of its own.")
    return Stated(next(iter(signals), None), any(percent for _, percent in stated) or None)


def axis_strength(numbers: Array) -> int:
    """2 for numbers that run like wavelengths, 1 for ones that may be an axis of some kind, else 0."""
    if not np.isfinite(numbers).all() or len(numbers) < 2:
        return 0
    steps = np.diff(numbers)
    # Where two detectors are spliced, an axis may repeat a value or step back once.
    if numbers.min() >= LEAST_WAVELENGTH and min((steps <= 0).sum(), (steps >= 0).sum()) <= len(steps) // 50:
        return 2
    steps = np.diff(np.sort(numbers))
    return int(steps.min() > 0 and np.mean(np.abs(steps - np.median(steps)) <= 0.05 * np.median(steps)) > 0.9)


def smoother_across(values: Array) -> bool:
    """Whether the rows of a matrix look more like spectra than its columns do."""
    across, down = (np.abs(np.diff(np.nan_to_num(values), 2, axis=axis)) for axis in (1, 0))
    return not (across.size and down.size) or bool(across.mean() <= 2 * down.mean() + 1e-12)
