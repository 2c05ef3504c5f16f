"""Steps that take out differences in light path and scatter."""

from typing import ClassVar, Literal

import numpy as np
from torch import Tensor

from spectrasort.errors import InputError
from spectrasort.spectra.signal import LEAST_PERCENT, Signal
from spectrasort_training.layers import Chain, Layer, Snv
from spectrasort_training.rows import Job, Rows
from spectrasort_training.steps.base import Fitted, Step

_DARKEST = 1e-6  # of the white: an absorbance of 6 is beyond any spectrometer
_MOST_DARK_SHARE = 0.1


class NegativeLog(Layer):
    white: float

    def forward(self, x: Tensor) -> Tensor:
        return (x * (1 / self.white)).clamp(min=_DARKEST).log() * float(-1 / np.log(10))


class Absorbance(Step):
    """−log10 of reflectance or transmittance. A table that is stated to hold absorbance passes unchanged."""

    step: Literal["absorbance"] = "absorbance"

    def fit(self, rows: Rows, job: Job) -> Fitted:
        if rows.signal is Signal.ABSORBANCE:
            return Chain(layers=[]), rows.axis
        if (dark := np.mean(rows.values <= 0)) > _MOST_DARK_SHARE:
            raise InputError(
                f"The absorbance step needs reflectance or transmittance, but {dark:.0%} of its values are 0 or less. "
                "Put it before any step that centres or differentiates, or leave it out."
            )
        return NegativeLog(white=100.0 if np.median(rows.values) >= LEAST_PERCENT else 1.0), rows.axis


class SnvStep(Step):
    step: Literal["snv"] = "snv"

    def fit(self, rows: Rows, job: Job) -> Fitted:
        return Snv(), rows.axis


class MatchReference(Layer):
    regressor: Tensor
    level: float

    def forward(self, x: Tensor) -> Tensor:
        centred = x - x.mean(dim=1, keepdim=True)
        slope = (centred * self.regressor).sum(dim=1, keepdim=True)
        return centred * (slope / (slope * slope + 1e-12)) + self.level  # a flat spectrum has no slope to divide by


class Msc(Step):
    """Multiplicative scatter correction: the offset and gain that best match each row to the training rows' mean."""

    step: Literal["msc"] = "msc"

    keeps_signal: ClassVar[bool] = True

    def fit(self, rows: Rows, job: Job) -> Fitted:
        reference = rows.values.mean(axis=0)
        if not reference.std() > 1e-5 * rows.values.std():
            raise InputError("The msc step needs a mean spectrum that is not flat. Put it before steps that centre.")
        shape = reference - reference.mean()
        return MatchReference(regressor=shape / (shape @ shape), level=float(reference.mean())), rows.axis
