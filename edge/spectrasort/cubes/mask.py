"""Telling objects from their background, on one band."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter

from spectrasort.cubes.extraction import Background
from spectrasort.cubes.scene import Scene
from spectrasort.spectra.spectra import Array

_CANDIDATE_BANDS, _CANDIDATE_LINES = 24, 32
_MOST_PIXELS = 50_000
_RIM = 3  # in pixels
_LEAST_GAP = 4  # between two kinds of pixel, in the background's standard deviations. Pure noise gives 2.7
_LEAST_CONTRAST = 0.15  # as a share of the brighter kind


class Cut(NamedTuple):
    """Otsu's division of pixels into two kinds."""

    threshold: float
    low: Array
    high: Array

    @property
    def quality(self) -> float:
        """The gap between the kinds, over their spreads."""
        return self.gap / float(self.low.std() + self.high.std() + 0.02 * self.gap)

    @property
    def gap(self) -> float:
        return float(self.high.mean() - self.low.mean())


def _cut(pixels: Array) -> Cut | None:
    values = pixels.ravel()[:: pixels.size // _MOST_PIXELS + 1 | 1]
    values = np.sort(values[np.isfinite(values)]).astype(float)
    if len(values) < 4 or values[0] == values[-1]:
        return None
    values = values.clip(values[len(values) // 2000], values[-1 - len(values) // 2000])  # dead and hot pixels
    below, sums = np.arange(1, len(values)), np.cumsum(values - values.mean())[:-1]
    at = int(np.argmax(sums**2 / (below * (len(values) - below)))) + 1
    return Cut((values[at - 1] + values[at]) / 2, values[:at], values[at:]) if values[0] < values[-1] else None


def clearest_band(scene: Scene, within: slice) -> int:
    """Of some bands across the range, the one that best divides the pixels into two kinds."""
    bands = np.arange(len(scene.wavelengths))[within]
    bands = np.unique(bands[np.linspace(0.1 * len(bands), 0.9 * len(bands), _CANDIDATE_BANDS).astype(int)])
    lines, samples, _ = scene.cube.shape
    chosen = np.unique(np.linspace(0, lines - 1, _CANDIDATE_LINES).astype(int))
    some = slice(None, None, samples // 256 + 1)
    sample = np.concatenate([scene.unsmoothed(slice(line, line + 1), some, bands)[0] for line in chosen])
    return int(bands[np.argmax([cut.quality if (cut := _cut(pixels)) else 0 for pixels in sample.T])])


def find_background(picture: Array, threshold: float | None) -> Background:
    """The background is the kind of pixel that most of the picture's border has."""
    if threshold is None:
        threshold = cut.threshold if (cut := _cut(picture)) else np.inf
    border = np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    return Background.LIGHT if np.mean(border > threshold) > 0.5 else Background.DARK


def find_threshold(picture: Array, background: Background) -> float | None:
    """None where nothing stands out from the background."""
    sign = -1 if background is Background.LIGHT else 1
    cut = _cut(sign * picture)
    if cut is None or not _is_clear(cut):
        return None
    # Dull objects beside bright ones fall on the background's side of the first cut, as do bright ones' rims.
    second = _cut(sign * picture[~maximum_filter(sign * picture > cut.threshold, 2 * _RIM + 1)])
    if second and second.quality > 2 and second.gap > _LEAST_CONTRAST * cut.gap and len(second.low) > len(second.high):
        cut = second
    return sign * cut.threshold


def _is_clear(cut: Cut) -> bool:
    brighter = max(abs(cut.low.mean()), abs(cut.high.mean()))
    return bool(cut.gap > max(_LEAST_GAP * cut.low.std(), _LEAST_CONTRAST * brighter))
