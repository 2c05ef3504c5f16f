"""Steps in which each output is a weighted sum of neighbouring bands."""

import math
from typing import Annotated, ClassVar, Literal

import numpy as np
import pywt
import torch
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator
from torch import Tensor
from torch.nn.functional import pad

from spectrasort.errors import InputError
from spectrasort.spectra.spectra import Array
from spectrasort_training.layers import Layer
from spectrasort_training.rows import Job, Rows
from spectrasort_training.steps.base import Fitted, Step

_BLOCK = 16


class Banded(Layer):
    """A banded matrix as a row of small dense blocks. Unlike a convolution, it can follow an uneven axis."""

    blocks: Tensor
    centre: Tensor
    offset: Tensor
    before: int
    stride: int

    def forward(self, x: Tensor) -> Tensor:
        count, reach = len(self.blocks), self.blocks.shape[1] // self.stride
        after = (count + reach - 1) * self.stride - self.before - x.shape[1]
        pieces = pad(x - self.centre, (self.before, after)).reshape(len(x), -1, self.stride)
        windows = torch.cat([pieces[:, shift : shift + count] for shift in range(reach)], dim=2)
        sums = (windows.transpose(0, 1) @ self.blocks).transpose(0, 1)
        return sums.flatten(1)[:, : len(self.offset)] + self.offset

    @staticmethod
    def of(outputs: Array, inputs: Array, weights: Array, centre: Array, thinning: int = 1) -> "Banded":
        """From the matrix's entries, with one output for about every `thinning` inputs.

        A typical row, `centre`, is filtered apart from the rest, or float32 rounding would swamp a derivative.
        """
        size = max(_BLOCK // thinning, 1)
        stride, (block, column) = size * thinning, np.divmod(outputs, size)
        place = inputs - block * stride
        before = int(max(-place.min(), 0))
        blocks = np.zeros((block.max() + 1, ((place.max() + before) // stride + 1) * stride, size))
        np.add.at(blocks, (block, place + before, column), weights)
        centre = centre.astype(np.float32)
        offset = np.bincount(outputs, weights * centre[inputs])
        return Banded(blocks=blocks, centre=centre, offset=offset, before=before, stride=stride)


class SavitzkyGolay(Step):
    """A polynomial through each `window` of bands at their true wavelengths. Derivatives are per unit of the axis."""

    step: Literal["savgol"] = "savgol"
    window: Annotated[int, Field(ge=3, le=301)] = 15
    order: Annotated[int, Field(ge=0, le=6)] = 2
    derivative: NonNegativeInt = 0
    widest: Annotated[float, Field(gt=0, le=1)] | None = None
    """Narrow the window to this share of the bands, so that a coarse instrument's detail is not smoothed away."""

    needs_bands: ClassVar[bool] = True

    @model_validator(mode="after")
    def _consistent(self) -> "SavitzkyGolay":
        if self.window % 2 == 0:
            raise ValueError(f"a window has a middle band, so it is odd. Use {self.window + 1}.")
        if self.order >= self.window:
            raise ValueError(f"a polynomial of order {self.order} needs a window of more than {self.order} bands.")
        if self.derivative > self.order:
            raise ValueError(f"derivative {self.derivative} needs an order of at least {self.derivative}.")
        return self

    def fit(self, rows: Rows, job: Job) -> Fitted:
        axis, bands = rows.axis, np.arange(len(rows.axis))
        window = self.window
        if self.widest:
            window = min(window, max(int(self.widest * len(axis)) - 1, self.order + 1) | 1)
        if window > len(axis):
            raise InputError(
                f"A filter's window is {window} bands, but only {len(axis)} reach it. "
                "Narrow the window, or put the step before those that remove bands."
            )
        inputs = (bands - window // 2).clip(0, len(axis) - window)[:, None] + np.arange(window)
        distances = axis[inputs] - axis[:, None]
        widths = np.abs(distances).max(axis=1, keepdims=True)
        fits = np.linalg.pinv((distances / widths)[:, :, None] ** np.arange(self.order + 1))
        weights = fits[:, self.derivative] * math.factorial(self.derivative) / widths**self.derivative
        return Banded.of(bands.repeat(window), inputs.ravel(), weights.ravel(), rows.values.mean(axis=0)), axis


class Derivative(Step):
    """Finite differences over three bands, with no smoothing."""

    step: Literal["derivative"] = "derivative"
    order: Annotated[int, Field(ge=1, le=2)] = 1

    needs_bands: ClassVar[bool] = True

    def fit(self, rows: Rows, job: Job) -> Fitted:
        return SavitzkyGolay(window=3, order=2, derivative=self.order).fit(rows, job)


class Dwt(Step):
    """The approximation of a discrete wavelet transform, with the ends mirrored. Each level halves the columns."""

    step: Literal["dwt"] = "dwt"
    wavelet: Literal["db1", "sym2", "coif1", "bior2.2", "rbio1.5"] = "coif1"
    level: Annotated[int, Field(ge=1, le=6)] = 2
    enough: PositiveInt | None = None
    """Stop before `level` once there are no more columns than this, so that one recipe suits any instrument."""

    def fit(self, rows: Rows, job: Job) -> Fitted:
        taps, columns = np.array(pywt.Wavelet(self.wavelet).dec_lo), len(rows.axis)
        inputs, weights, centres = np.arange(columns)[:, None], np.ones((columns, 1)), np.arange(columns, dtype=float)
        delay = taps @ np.arange(len(taps)) / taps.sum()
        thinning = 1
        while thinning < 2**self.level and len(inputs) > (self.enough or 0):
            under = np.arange(1, len(inputs) + len(taps) - 1, 2)[:, None] - np.arange(len(taps))
            mirrored = np.pad(np.arange(len(inputs)), len(taps), "symmetric")[under + len(taps)]
            inputs, weights = _merge(inputs[mirrored], weights[mirrored] * taps[:, None])
            centres = centres[0] + (under[:, 0] - delay) * thinning
            thinning *= 2
        outputs = np.arange(len(inputs)).repeat(inputs.shape[1])
        layer = Banded.of(outputs, inputs.ravel(), weights.ravel(), rows.values.mean(axis=0), thinning)
        # The mirrored ends lie beyond the axis, which goes on at its mean step so that it stays in order.
        beyond = (centres - centres.clip(0, columns - 1)) * (rows.axis[-1] - rows.axis[0]) / max(columns - 1, 1)
        return layer, np.interp(centres, np.arange(columns), rows.axis) + beyond


def _merge(inputs: Array, weights: Array) -> tuple[Array, Array]:
    """Each output's terms as one run of inputs with one weight each."""
    inputs, weights = inputs.reshape(len(inputs), -1), weights.reshape(len(inputs), -1)
    width = np.ptp(inputs, axis=1).max() + 1
    first = inputs.min(axis=1, keepdims=True).clip(max=inputs.max() + 1 - width)
    merged = np.zeros((len(inputs), width))
    np.add.at(merged, (np.arange(len(inputs))[:, None], inputs - first), weights)
    return first + np.arange(width), merged
