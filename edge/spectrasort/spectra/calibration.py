"""From one instrument's raw counts to a model's signal on the model's grid."""

from collections.abc import Callable

import numpy as np

from spectrasort.errors import InputError
from spectrasort.spectra.resample import Resampler
from spectrasort.spectra.signal import Signal
from spectrasort.spectra.spectra import Array

_LEAST_SHARE = 1e-9  # of the white: keeps the logarithm finite where noise takes a pixel under its dark


def calibrator(
    signal: Signal, percent: bool, resampler: Resampler, dark: Array, white: Array | None, out: Array
) -> Callable[[Array], None]:
    """A function that writes the spectrum of some counts into `out`.

    It runs once an item with cold caches, where each NumPy call costs more than its arithmetic. So everything
    that depends on the references is folded into constants here, and only the pixels that are read get calibrated.
    """
    bands, interpolates, logarithmic = len(out), resampler.interpolates, signal is Signal.ABSORBANCE
    pixels = np.concatenate([resampler.left, resampler.right]) if interpolates else resampler.left
    weights = np.concatenate([1 - resampler.share, resampler.share]) if interpolates else np.ones(bands)
    dark = dark[pixels]
    if signal is Signal.COUNTS:
        span = np.ones(len(pixels))
    elif white is None:
        raise InputError(f"The model takes {signal}, which needs a white reference.")
    else:
        span = white[pixels] - dark
    if unlit := len(np.unique(pixels[~(np.isfinite(span) & (span > 0))])):
        raise InputError(
            f"The white is not above the dark on {unlit} pixels in the model's range. "
            "Check that they are not swapped, and take them again."
        )
    gain, floor = weights * (100 if percent else 1) / span, span * _LEAST_SHARE
    work = np.empty(len(pixels))
    left, right = work[:bands], work[bands:]
    subtract, multiply, add, maximum, divide, log10 = np.subtract, np.multiply, np.add, np.maximum, np.divide, np.log10

    def calibrate(counts: Array) -> None:
        subtract(counts[pixels], dark, work)
        if logarithmic:
            log10(divide(span, maximum(work, floor, out=work), work), work)
            if interpolates:
                multiply(work, weights, work)
        else:
            multiply(work, gain, work)
        out[:] = add(left, right, left) if interpolates else work

    return calibrate
