"""Linear views of a spectrum, each reduced to the components in which the old material varies."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spectrasort.adaptation.labelled import Labelled
from spectrasort.adaptation.network import with_shapes
from spectrasort.model.axes import leading_axes
from spectrasort.spectra.spectra import Array

_MOST_COLUMNS, _COMPONENTS, _WINDOW = 200, 48, 7
_KINDS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1))  # the spectrum or its shape, and which derivative of it
_ROUNDING = 6e-5  # of a value: finer detail is too near float32's rounding for the runtimes to agree on
_WAVES = 6


@dataclass(frozen=True, eq=False)
class View:
    matrix: Array
    """From `with_shapes` to components, once `centre` is taken off."""
    centre: Array
    old: Labelled
    means: Array
    within: Array
    """The covariance inside a class."""
    floor: Array
    """A variance below which detail is not to be trusted."""
    faults: Array
    """A covariance of the ways in which instruments differ."""

    def __call__(self, both: Array) -> Array:
        return np.asarray(both @ self.matrix - self.centre)

    @cached_property
    def dimensions(self) -> float:
        """How many ways items of one class vary in, above the floor."""
        return max(float(np.trace(np.linalg.solve(self.within + self.floor, self.within))), 1e-9)

    def locate(self, few: Labelled, stream: Array) -> tuple[Array, Array]:
        """The class shares of all the new rows, and how far they lie from old rows with those shares.

        Both arguments are `with_shapes`. The stream's shares are whatever explains how its mean differs from that of
        the labelled rows: along the differences between classes, only labels can tell a displacement from a mixture.
        """
        shares, centre = few.members.mean(axis=0), self(few.values.mean(axis=0))
        if len(stream):
            step = (self(stream.mean(axis=0)) - centre) * len(stream) / (len(few) + len(stream))
            shares, centre = shares + step @ self._unmixing, centre + step
        return shares, centre - shares @ self.means

    @cached_property
    def _unmixing(self) -> Array:
        contrasts = self.means - self.means.mean(axis=0)
        weight = np.linalg.solve(self.within + self.floor, contrasts.T)
        return np.asarray(weight @ np.linalg.pinv(contrasts @ weight, 1e-6))


def reference(views: list[View]) -> View:
    """The one to use where one will do: the slope, which a baseline does not move."""
    return views[1] if len(views) == len(_KINDS) else views[0]


def views_of(old: Labelled) -> list[View]:
    bands, both, mean = old.values.shape[1], with_shapes(old.values), old.values.mean(axis=0)
    columns = np.arange(bands) // -(-bands // _MOST_COLUMNS)
    narrow = (columns[:, None] == np.arange(columns[-1] + 1)) / np.bincount(columns)
    faults = [(with_shapes(mean + 1e-3 * fault) - with_shapes(mean[None])) for fault in _faults(mean)]
    depth = min(max(12, int(1.3 * len(old) ** 0.5)), len(old) // 3)
    views = []
    for half, derivative in _KINDS:
        if derivative and bands < 2 * _WINDOW:
            continue
        own, matrix = slice(half * bands, (half + 1) * bands), _differentiated(narrow, derivative)
        filtered = both[:, own] @ matrix
        spread = filtered.std(axis=0).clip(1e-3 * filtered.std(axis=0).max() or 1)
        directions = leading_axes((filtered - filtered.mean(axis=0)) / spread, _COMPONENTS)[1].T / spread[:, None]
        whole = np.zeros((2 * bands, directions.shape[1]))
        whole[own] = matrix @ directions
        views.append(_view(whole, old.holding(both), faults, depth))
    return views


def _view(matrix: Array, old: Labelled, faults: list[Array], depth: int) -> View:
    """The `depth` strongest ways in which items of a class differ are evened out."""
    rounding = _ROUNDING * np.abs(old.values).mean(axis=0)[:, None] * matrix
    centre = old.values.mean(axis=0) @ matrix
    old = old.holding(old.values @ matrix - centre)
    means = old.class_means()
    residuals = old.values - means[old.truth]
    within = residuals.T @ residuals / len(old)
    variances = np.linalg.eigvalsh(within)
    floor = max(variances[-depth - 1 :][0], 1e-9) * np.eye(len(within)) + rounding.T @ rounding
    spreads = [(fault @ matrix).T @ (fault @ matrix) for fault in faults]
    sizes = [np.trace(np.linalg.solve(within + floor, spread)) for spread in spreads]
    typical = np.sum([spread / (size or 1) for spread, size in zip(spreads, sizes, strict=True)], axis=0)
    return View(matrix, centre, old, means, within, floor, typical)


def _faults(mean: Array) -> list[Array]:
    """What a wavelength shift, a wider slit, a gain and an offset do to a spectrum, each varying smoothly along it."""
    orders = np.arange(_WAVES)[:, None]
    waves, slope = np.cos(orders * np.linspace(0, np.pi, len(mean))) / (1 + orders), np.gradient(mean)
    return [waves * slope, waves * np.gradient(slope), waves * mean, waves * mean.std()]


def _differentiated(matrix: Array, derivative: int) -> Array:
    """Savitzky and Golay's filter along each row."""
    if not derivative:
        return matrix
    taps = np.linalg.pinv(np.vander(np.arange(_WINDOW) - _WINDOW // 2, 3, increasing=True))[derivative]
    return np.asarray(sliding_window_view(matrix, _WINDOW, axis=1) @ taps)
