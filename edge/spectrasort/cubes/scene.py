"""A cube seen through its references: calibrated and smoothed, a few lines at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from spectrasort.cubes.envi import Cube
from spectrasort.errors import InputError
from spectrasort.spectra.spectra import Array

_BLOCK_VALUES = 1 << 19  # small enough to stay in the processor's cache between steps
_SMOOTH_ORDER = 3
_ALL = slice(None)


class _Reference:
    """A cube of the scene's own size corrects each pixel. Any other is a scan of one line, and is averaged."""

    def __init__(self, reference: Cube, cube: Cube) -> None:
        (lines, samples, bands), ours, theirs = reference.shape, cube.wavelengths, reference.wavelengths
        if bands != cube.shape[2] or samples not in (1, cube.shape[1]):
            raise InputError(
                f"{reference} has {samples} samples and {bands} bands, but {cube} has {cube.shape[1]} and "
                f"{cube.shape[2]}. Take the reference with the camera's same settings."
            )
        if ours is not None and theirs is not None and np.abs(ours - theirs).max() > np.ptp(ours) / bands / 2:
            raise InputError(f"{reference} has other wavelengths than {cube}. Take it with the camera's same settings.")
        self._cube, self.line = reference, None
        if reference.shape != cube.shape or lines == 1:
            total = sum(reference.read(slice(at, at + 4)).sum(axis=0, dtype=float) for at in range(0, lines, 4))
            self.line = np.empty_like(cube.view()[:1], np.float32)  # laid out as the cube is, which is quicker
            self.line[:] = total / lines

    def read(self, lines: slice, samples: slice, bands: slice | Array) -> Array:
        return self._cube.read(lines, samples, bands) if self.line is None else self.line[:, samples][..., bands]


class Scene:
    """(cube − dark) / (white − dark) × panel. Where the white is not above the dark, a value is NaN."""

    def __init__(self, cube: Cube, white: Cube | None, dark: Cube | None, panel: float = 1, smooth: int = 0) -> None:
        if cube.wavelengths is None:
            raise InputError(f"{cube} gives no wavelengths. Add `wavelength = {{…}}` to it, with one for each band.")
        self.cube, self.wavelengths, self._panel, self._smooth = cube, cube.wavelengths, np.float32(panel), smooth
        self._white, self._dark = (_Reference(other, cube) if other else None for other in (white, dark))
        self._gain, self.is_ratio = None, bool(white or cube.scale)
        if self._white and all(other.line is not None for other in (self._white, self._dark) if other):
            self._gain = self._gain_at(_ALL, _ALL, _ALL)
        if white and np.isnan(self._gain_at(slice(None, None, cube.shape[0] // 4 + 1), _ALL, _ALL)).mean() > 0.5:
            raise InputError(f"{white} is not above the dark on most pixels. Check that the two are not swapped.")

    def strips(self, least: int = 1, values: int = _BLOCK_VALUES) -> Iterator[slice]:
        lines, samples, bands = self.cube.shape
        # Smoothing reads the lines around each strip too, and BSQ has every band of a strip in another place.
        step = max(least, values // (samples * bands), 4 * self._smooth, 8 if self.cube.interleave == "bsq" else 1)
        return (slice(start, min(start + step, lines)) for start in range(0, lines, step))

    def picture(self, band: int) -> Array:
        """Smoothed across bands only: blurring it would close the notches between objects that touch."""
        strips = self.strips(values=16 * _BLOCK_VALUES)
        return np.concatenate([self.read(strip, _ALL, slice(band, band + 1), axes=[2])[..., 0] for strip in strips])

    def read(self, lines: slice, samples: slice = _ALL, bands: slice = _ALL, axes: Sequence[int] = (0, 1, 2)) -> Array:
        if not self._smooth:
            return self.unsmoothed(lines, samples, bands)
        from scipy.ndimage import correlate1d

        half, wide, inner = self._smooth // 2, [], []
        for wanted, size in zip((lines, samples, bands), self.cube.shape, strict=True):
            start, stop, _ = wanted.indices(size)
            wide.append(slice(first := max(start - half, 0), stop + half))
            inner.append(slice(start - first, stop - first))
        # Savitzky–Golay: the value at its centre of the polynomial that fits a window best.
        weights = np.linalg.pinv(np.vander(np.arange(-half, half + 1), _SMOOTH_ORDER + 1))[-1]
        smooth = rough = self.unsmoothed(*wide)
        for axis in axes:
            smooth = correlate1d(smooth, weights, axis, mode="nearest")
        return np.where(np.isfinite(smooth), smooth, rough)[tuple(inner)]  # a gap must not spread

    def unsmoothed(self, lines: slice, samples: slice, bands: slice | Array) -> Array:
        values = self.cube.read(lines, samples, bands)
        if self._dark:
            values -= self._dark.read(lines, samples, bands)
        if self._white:
            values *= self._gain_at(lines, samples, bands) if self._gain is None else self._gain[:, samples][..., bands]
        return values

    def _gain_at(self, lines: slice, samples: slice, bands: slice | Array) -> Array:
        assert self._white
        span = self._white.read(lines, samples, bands) - (self._dark.read(lines, samples, bands) if self._dark else 0)
        span[span <= 0] = np.nan
        return np.divide(self._panel, span, out=span)
