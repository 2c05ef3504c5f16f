"""Continuum removal: each spectrum against its upper convex hull."""

from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from spectrasort.errors import InputError
from spectrasort.spectra.spectra import Array
from spectrasort_training.layers import Layer
from spectrasort_training.rows import Job, Rows
from spectrasort_training.steps.base import Fitted, Step

MAX_BANDS = 2500  # time and memory grow with the square
_HUGE = 1e30


class RemoveHull(Layer):
    """The hull's slope after a band is the least, over the bands so far, of the steepest line to any later band.

    That takes no loop whose length depends on the spectrum, so it can be exported.
    """

    gaps: Tensor
    closeness: Tensor
    earlier: Tensor
    subtract: bool

    batches = False

    def __init__(self, gaps: Array, subtract: bool) -> None:
        super().__init__(gaps=gaps, subtract=subtract)
        self.register_buffer("closeness", None, persistent=False)
        self.register_buffer("earlier", None, persistent=False)
        self.register_load_state_dict_post_hook(RemoveHull._tabulate)  # type: ignore[no-untyped-call]
        self._tabulate()

    def _tabulate(self, _: object = None) -> None:
        """These are large and follow from the gaps, so they are not stored."""
        places = pad(self.gaps.double().cumsum(0), (1, 0))
        distances = places - places[:-1, None]
        self.closeness = torch.where(distances > 0, 1 / distances, 0).float()
        self.earlier = torch.where(distances > 0, 0, -_HUGE).float()

    def forward(self, x: Tensor) -> Tensor:
        hull = self.hull(x)
        return x - hull if self.subtract else x / hull.clamp(min=1e-12)

    def hull(self, x: Tensor) -> Tensor:
        rises = (x[row : row + 1] - x[row, :-1, None] for row in range(len(x)))  # one square in memory at a time
        slopes = torch.stack([(rise * self.closeness + self.earlier).amax(1) for rise in rises])
        for doubling in range((len(self.gaps) - 1).bit_length()):  # a running minimum, which neither runtime has
            slopes = torch.minimum(slopes, pad(slopes[:, : -(1 << doubling)], (1 << doubling, 0), value=_HUGE))
        return torch.cat([x[:, :1], slopes * self.gaps], dim=1).cumsum(dim=1)


class Continuum(Step):
    """Divide by the hull, or subtract it where values are not positive."""

    step: Literal["continuum"] = "continuum"
    subtract: bool = False

    needs_bands: ClassVar[bool] = True

    def fit(self, rows: Rows, job: Job) -> Fitted:
        if not 3 <= len(rows.axis) <= MAX_BANDS:
            raise InputError(
                f"The continuum step takes 3 to {MAX_BANDS} bands, and {len(rows.axis)} reach it. "
                "Change the crop, dwt or selection before it."
            )
        layer = RemoveHull(np.abs(np.diff(rows.axis)), self.subtract)
        if not self.subtract and (rows.values[:, [0, -1]] <= 0).any():  # a hull is lowest at one of its ends
            raise InputError(
                "The continuum step divides by each spectrum's hull, but some spectra start or end at 0 or less. "
                "Crop their ends, or set subtract = true."
            )
        return layer, rows.axis
