"""How far a spectrum lies from the training spectra, in shape and in brightness."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

from spectrasort.spectra.signal import Signal
from spectrasort.spectra.spectra import Array
from spectrasort_training.layers import Dense, Layer, Snv, standardise
from spectrasort_training.rows import apply, principal_axes

_MOST_COMPONENTS = 16


class Novelty(Layer):
    """The largest of five measures, each scaled so that 1 is its limit.

    The first is the distance in shape: Hotelling's T² inside a principal subspace plus the residual outside it. The
    others bound the mean and the spread from above and below, since normalising the shape hides a dim spectrum.
    """

    directions: Tensor
    offsets: Tensor
    remove: Dense
    limits: Dense

    def forward(self, x: Tensor) -> Tensor:
        return self.measures(x).amax(dim=1, keepdim=True)

    def measures(self, x: Tensor) -> Tensor:
        shape, mean, spread = standardise(x)
        # The offsets stay off the path to `remove`: TFLite's converter would merge them into its bias, losing a slot.
        projected = linear(shape, self.directions)
        scores, residual = projected + self.offsets, shape + self.remove(projected)
        return self.limits(torch.cat([scores * scores, (residual * residual).mean(1, keepdim=True), mean, spread], 1))


def fit_novelty(values: Array, signal: Signal | None) -> Novelty:
    """The distance in shape averages 1 on these rows. Its limit is set later, on held-out ones."""
    shapes = apply(Snv(), values)
    centre = shapes.mean(axis=0)
    count = max(1, min(_MOST_COMPONENTS, len(values) // 10, values.shape[1] // 4))
    variances, directions = principal_axes(shapes - centre, count)
    count = max(1, int((variances > 1e-8).sum()))  # smaller ones are within reach of float32 rounding
    variances, directions = variances[:count].clip(1e-8), directions[:count]
    residual = max(shapes.var(axis=0).sum() - variances.sum(), 0) / values.shape[1] + 1e-9

    means, spreads = values.mean(axis=1), values.std(axis=1)
    mean_low, mean_high = _bounds(means, 0.05 * np.median(spreads))
    spread_low, spread_high = _bounds(spreads, 0)
    if signal is Signal.ABSORBANCE:
        mean_high = min(mean_high, means.max() + 0.5)
    elif means.min() > 0.05 * spreads.max():
        mean_low = max(mean_low, means.min() / 2)

    weight, bias = np.zeros((5, count + 3)), np.zeros(5)
    weight[0, :count], weight[0, count] = 0.5 / count / variances, 0.5 / residual
    bounds = [(-2, means, mean_low), (-2, means, mean_high), (-1, spreads, spread_high)]
    for row, (column, seen, bound) in enumerate([*bounds, (-1, spreads, max(spread_low, spreads.min() / 3))], 1):
        weight[row, column] = 1 / (bound - np.median(seen))
        bias[row] = -np.median(seen) * weight[row, column]
    return Novelty(
        directions=directions,
        offsets=-directions @ centre,
        remove=Dense(weight=-directions.T, bias=directions.T @ (directions @ centre) - centre),
        limits=Dense(weight=weight, bias=bias),
    )


def _bounds(seen: Array, least_margin: float) -> tuple[float, float]:
    margin = max(np.ptp(seen) / 2, 0.05 * np.abs(seen).max(), least_margin)
    return seen.min() - margin, seen.max() + margin
