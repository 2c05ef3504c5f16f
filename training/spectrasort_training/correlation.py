"""Generalised two-dimensional correlation spectra, after Noda."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from spectrasort.spectra.spectra import Array

Kind = Literal["synchronous", "asynchronous", "integrated"]


@dataclass(frozen=True, eq=False)
class Maps:
    """Entry (i, j) relates the change at band i to the change at band j."""

    synchronous: Array
    """Positive where the two rise and fall together."""
    asynchronous: Array
    """Of the same sign as the synchronous map where band i changes before band j."""

    @property
    def integrated(self) -> Array:
        """Their product: positive where band i changes first."""
        return np.asarray(self.synchronous * self.asynchronous)


def hilbert_noda(count: int) -> Array:
    """The matrix that shifts each frequency of an evenly spaced series by a quarter of its period."""
    steps = np.arange(count) - np.arange(count)[:, None]
    return np.asarray(np.divide(1 / np.pi, steps, out=np.zeros(steps.shape), where=steps != 0))


def correlation_maps(series: Array, *, centre: bool = True) -> Maps:
    """The maps of two or more spectra, one a row, at even steps of whatever changes them.

    With `centre`, the series' mean is taken off first. The asynchronous map of two centred spectra is zero.
    """
    dynamic = series - series.mean(axis=0) if centre else series
    left = dynamic.T / (len(series) - 1)
    return Maps(left @ dynamic, left @ (hilbert_noda(len(series)) @ dynamic))


def even_series(values: Array, order: Array, most: int = 100) -> Array:
    """The mean spectrum at each value of `order`, interpolated to the even steps that `hilbert_noda` assumes."""
    levels, level = np.unique(order, return_inverse=True)
    if len(levels) > most:  # nearly every row has its own value, so average within even bins
        bins = np.minimum((order - levels[0]) / np.ptp(levels) * most, most - 1).astype(int)
        level = np.unique(bins, return_inverse=True)[1]
        levels = np.bincount(level, order) / np.bincount(level)
    means = np.array([values[level == number].mean(axis=0) for number in range(len(levels))])
    steps = np.linspace(levels[0], levels[-1], min(round(np.ptp(levels) / np.diff(levels).min()) + 1, most))
    return np.array([np.interp(steps, levels, band) for band in means.T]).T


def resizing(columns: int, size: int) -> Array:
    """A matrix from `columns` values to `size`: linear interpolation, widened to average where it thins out."""
    distances = np.abs(np.linspace(0, columns - 1, size)[:, None] - np.arange(columns))
    weights = (1 - distances / max((columns - 1) / (size - 1), 1)).clip(0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
