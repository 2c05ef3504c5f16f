"""Steps that even out or concentrate the variance of the training rows."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from spectrasort.spectra.spectra import Array
from spectrasort_training.layers import Chain, Damp, Dense, Scale
from spectrasort_training.rows import Job, Rows, principal_axes
from spectrasort_training.steps.base import Fitted, Step

_DRIFT = 0.01
_RESOLUTION = 5e-4  # of the values' size: anything finer would drown in float32 rounding


class Standardise(Step):
    """Each column to mean 0 and standard deviation 1."""

    step: Literal["standardise"] = "standardise"

    def fit(self, rows: Rows, job: Job) -> Fitted:
        spread = rows.values.std(axis=0)
        gain = 1 / spread.clip(1e-3 * spread.max() or 1)
        return Scale(gain=gain, offset=-gain * rows.values.mean(axis=0)), rows.axis


class Pca(Step):
    """Scores on the leading principal components, or on as many as the rows have."""

    step: Literal["pca"] = "pca"
    components: PositiveInt = 20

    keeps_bands: ClassVar[bool] = False

    def fit(self, rows: Rows, job: Job) -> Fitted:
        mean = rows.values.mean(axis=0)
        _, directions = principal_axes(rows.values - mean, self.components)
        layers = [
            Scale(gain=np.ones(len(mean)), offset=-mean),
            Dense(weight=directions, bias=np.zeros(len(directions))),
        ]
        return Chain(layers=layers), np.arange(len(directions), dtype=float)


class Emphasise(Step):
    """Stretch the directions in which the class means differ, so that they survive a network's pooling."""

    step: Literal["emphasise"] = "emphasise"
    times: Annotated[float, Field(ge=1, le=100)] = 3.0

    def fit(self, rows: Rows, job: Job) -> Fitted:
        means = np.array([rows.values[rows.truth == number].mean(axis=0) for number in np.unique(rows.truth)])
        _, directions = principal_axes(means - means.mean(axis=0), max(len(means) - 1, 1))
        return _rescaled(rows.values, directions, np.full(len(directions), self.times)), rows.axis


class Whiten(Step):
    """Damp the directions in which items of one class differ most. Columns stay bands, so convolutions still apply.

    Directions with less than `floor` times a band's mean variance are left alone: they are mostly noise.
    """

    step: Literal["whiten"] = "whiten"
    components: PositiveInt = 32
    floor: PositiveFloat = 1e-3

    def fit(self, rows: Rows, job: Job) -> Fitted:
        within, mean = rows.within_classes(), rows.values.mean(axis=0)
        size = np.sqrt(np.mean(rows.values**2))
        # Rounding in SNV moves a whole spectrum's offset and gain. Count both as variation, or they are amplified.
        drifts = _DRIFT * np.sqrt(len(rows)) * np.stack([mean, np.full(len(mean), size)])
        variances, directions = principal_axes(np.vstack([within, drifts]), self.components + 3)
        floor = max(self.floor * within.var(axis=0).mean(), variances[-1], (_RESOLUTION * size) ** 2)
        return _rescaled(rows.values, directions, np.sqrt((variances[-1] + floor) / (variances + floor))), rows.axis


def _rescaled(values: Array, directions: Array, factors: Array) -> Chain:
    """Centres, multiplies each direction by its factor, and brings the whole to a standard deviation of 1."""
    mean, change = values.mean(axis=0), directions.T * (factors - 1)
    centred = values - mean
    gain = np.full(len(mean), 1 / ((centred + centred @ directions.T @ change.T).std() or 1))
    return Chain(layers=[Scale(gain=gain, offset=-gain * mean), Damp(directions=directions, change=change)])
