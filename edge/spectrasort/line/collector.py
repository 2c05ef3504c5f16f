"""What stands in for the classifier while a line has no model."""

import numpy as np

from spectrasort.errors import InputError
from spectrasort.line.config import Config
from spectrasort.spectra.calibration import calibrator
from spectrasort.spectra.resample import Resampler, describe_range
from spectrasort.spectra.scale import Scale
from spectrasort.spectra.signal import Unit
from spectrasort.spectra.spectra import Array
from spectrasort.verdict import Decision, Verdict

_LEAST_BANDS = 4


def collecting_scale(config: Config, wavelengths: Array) -> Scale:
    """The instrument's own pixels, inside the config's range."""
    assert config.collecting
    low, high = sorted(config.collecting.range_nm)
    if len(grid := np.sort(wavelengths[(low <= wavelengths) & (wavelengths <= high)])) < _LEAST_BANDS:
        raise InputError(
            f"The instrument covers {describe_range(wavelengths, Unit.NM)}. Set collecting.range_nm in that."
        )
    return Scale(grid=grid.tolist(), unit=Unit.NM, signal=config.collecting.signal, percent=False)


class Collector:
    """Calibrates counts, and knows no class."""

    def __init__(
        self, config: Config, wavelengths: Array, dark: Array | None, white: Array | None, full_scale: float
    ) -> None:
        scale = collecting_scale(config, wavelengths)
        resampler = Resampler.between(wavelengths, Unit.NM, np.array(scale.grid), Unit.NM, "The instrument")
        self.spectrum, self._used, self._full_scale = np.empty(len(scale.grid)), resampler.left, full_scale
        dark = np.zeros(len(wavelengths)) if dark is None else dark
        self._calibrate = calibrator(scale.signal, False, resampler, dark, white, self.spectrum)

    def classify(self, counts: Array) -> Decision:
        self._calibrate(counts)
        return self.blind(Verdict.UNKNOWN)

    def saturated(self, counts: Array) -> bool:
        return bool(counts[self._used].max() >= self._full_scale)

    def blind(self, verdict: Verdict) -> Decision:
        return Decision("", 0.0, verdict, float("nan"))
