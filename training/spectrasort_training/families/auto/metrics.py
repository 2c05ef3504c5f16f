"""Learning how to measure the distance between spectra. A metric is a matrix that rows are multiplied by."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from spectrasort.spectra.spectra import Array
from spectrasort_training.families.auto.views import Seen
from spectrasort_training.rows import Rows
from spectrasort_training.validation import sample

_NEIGHBOURS, _MOST_ROWS = 3, 2000
_ROUNDING_MARGIN = 1000  # variation must be this many times float32's rounding before whitening enlarges it


class Metrics:
    """For one view of some rows. Each part of the view gets its own, and together they put rows about 1 apart.

    Items of one class differ in a few strong ways, such as size and moisture. The `depth` strongest are evened out.
    """

    def __init__(self, seen: Seen, depth: int, seed: int) -> None:
        rows = seen.rows[sample(seen.rows.truth, _MOST_ROWS, seed)]
        self._parts = [replace(rows, values=part) for part in np.hsplit(rows.values, seen.parts)]
        self._roundings, self._depth = np.split(seen.rounding, seen.parts), depth

    @cached_property
    def whitening(self) -> Array:
        """Evens out how rows differ from the mean of their class."""
        return _join(self._whitenings)

    @cached_property
    def local(self) -> Array:
        """Evens out how rows differ from their nearest classmates, then favours how they differ from near rivals."""
        blocks = []
        for rows, block, rounding in zip(self._parts, self._whitenings, self._roundings, strict=True):
            if len(self._parts) == 1 and len(steps := _to_neighbours(rows, block, classmates=True)):
                block = _whiten(rows.values, steps / np.sqrt(2), rounding, self._depth)
            if len(steps := _to_neighbours(rows, block, classmates=False) @ block):
                variances, directions = np.linalg.eigh(steps.T @ steps)
                block = _unit(rows.values, block @ directions * variances.clip(0) ** 0.25)
            blocks.append(block)
        return _join(blocks)

    @cached_property
    def _whitenings(self) -> list[Array]:
        pairs = zip(self._parts, self._roundings, strict=True)
        return [_whiten(rows.values, rows.within_classes(), rounding, self._depth) for rows, rounding in pairs]


def _whiten(values: Array, differences: Array, rounding: Array, depth: int) -> Array:
    covariance = differences.T @ differences / len(differences) + np.diag((_ROUNDING_MARGIN * rounding) ** 2)
    variances, directions = np.linalg.eigh(covariance)
    real = variances[variances >= 1e-12 * variances[-1]]
    return _unit(values, directions / np.sqrt(variances.clip(0) + max(real[-depth - 1 :][0], 1e-12)))


def _to_neighbours(rows: Rows, metric: Array, *, classmates: bool) -> Array:
    """The steps from each row to the nearest rows of other groups, in its own class or in the others."""
    points = (rows.values @ metric).astype(np.float32)
    halves, steps = (points * points).sum(axis=1) / 2, [rows.values[:0]]
    for number in np.unique(rows.truth):
        own, others = np.flatnonzero(rows.truth == number), np.flatnonzero((rows.truth == number) == classmates)
        distances, each = halves[others] - points[own] @ points[others].T, np.arange(len(own))
        distances[rows.groups[own, None] == rows.groups[others]] = np.inf
        for _ in range(min(_NEIGHBOURS, len(others))):
            nearest = distances.argmin(axis=1)
            steps.append((rows.values[others[nearest]] - rows.values[own])[distances[each, nearest] < np.inf])
            distances[each, nearest] = np.inf
    return np.vstack(steps)


def _unit(values: Array, metric: Array) -> Array:
    return np.asarray(metric / (np.sqrt(2 * (values @ metric).var(axis=0).sum()) or 1))


def _join(blocks: list[Array]) -> Array:
    return np.asarray(block_diag(*blocks) / np.sqrt(len(blocks)))
