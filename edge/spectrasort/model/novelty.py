"""Fitting the novelty model's tensors, for training and for adaptation."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from spectrasort.model.axes import leading_axes
from spectrasort.spectra.signal import Signal
from spectrasort.spectra.spectra import Array

_MOST_COMPONENTS = 16


@dataclass(frozen=True, eq=False)
class Ordinary:
    """What ordinary spectra are like: five measures, each scaled so that 1 is its limit.

    The first is the distance in shape: Hotelling's T² inside a principal subspace plus the residual outside it. The
    others bound the mean and the spread from above and below, since normalising the shape hides a dim spectrum.
    """

    centre: Array
    directions: Array
    weight: Array
    bias: Array

    @staticmethod
    def fit(values: Array, signal: Signal | None, count: int | None = None) -> Ordinary:
        """The distance in shape averages 1 on these rows. `count` is the number of directions that a graph holds."""
        shapes, means, spreads = standardise(values)
        shapes -= (centre := shapes.mean(axis=0))
        most = max(1, min(count or _MOST_COMPONENTS, len(values) // 10, values.shape[1] // 4))
        variances, directions = leading_axes(shapes, most)
        # Smaller ones are within reach of float32 rounding, which a large offset makes coarser.
        least = 1e-8 * max(1, np.median(np.abs(means) / spreads.clip(1e-30)) / 5) ** 2
        used = max(1, int((variances > least).sum()))
        variances, count = variances[:used].clip(least), count or used
        residual = max(np.vdot(shapes, shapes) / len(shapes) - variances.sum(), 0) / values.shape[1] + least / 10

        mean_low, mean_high = _bounds(means, 0.05 * np.median(spreads))
        spread_low, spread_high = _bounds(spreads, 0)
        if signal is Signal.ABSORBANCE:
            mean_high = min(mean_high, means.max() + 0.5)
        elif means.min() > 0.05 * spreads.max():
            mean_low = max(mean_low, means.min() / 2)

        weight, bias = np.zeros((5, count + 3)), np.zeros(5)
        weight[0, :used], weight[0, count] = 0.5 / used / variances, 0.5 / residual
        bounds = [(-2, means, mean_low), (-2, means, mean_high), (-1, spreads, spread_high)]
        for row, (column, seen, bound) in enumerate([*bounds, (-1, spreads, max(spread_low, spreads.min() / 3))], 1):
            weight[row, column] = 1 / (bound - np.median(seen))
            bias[row] = -np.median(seen) * weight[row, column]
        return Ordinary(centre, np.pad(directions[:used], ((0, count - used), (0, 0))), weight, bias)

    def measures(self, values: Array) -> Array:
        shapes, means, spreads = standardise(values)
        scores = (shapes - self.centre) @ self.directions.T
        residual = ((shapes - self.centre - scores @ self.directions) ** 2).mean(axis=1)
        return np.asarray(np.column_stack([scores**2, residual, means, spreads]) @ self.weight.T + self.bias)

    def limited(self, distance: float) -> Ordinary:
        """With this distance in shape as the limit."""
        return replace(self, weight=self.weight / np.array([distance, 1, 1, 1, 1])[:, None])

    def tensors(self) -> dict[str, Array]:
        """As the graph's `novelty` module names them."""
        along = self.directions @ self.centre
        return {
            "directions": self.directions,
            "offsets": -along,
            "remove.weight": -self.directions.T,
            "remove.bias": along @ self.directions - self.centre,
            "limits.weight": self.weight,
            "limits.bias": self.bias,
        }


def standardise(values: Array) -> tuple[Array, Array, Array]:
    """Each row's standard normal variate, mean and standard deviation."""
    means, spreads = values.mean(axis=1), values.std(axis=1)
    shapes = values - means[:, None]
    shapes /= spreads.clip(1e-12)[:, None]
    return shapes, means, spreads


def _bounds(seen: Array, least_margin: float) -> tuple[float, float]:
    margin = max(np.ptp(seen) / 2, 0.05 * np.abs(seen).max(), least_margin)
    return seen.min() - margin, seen.max() + margin
