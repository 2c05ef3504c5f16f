from abc import abstractmethod
from typing import ClassVar

from torch import Tensor

from spectrasort.schema import Schema
from spectrasort.spectra.spectra import Array
from spectrasort_training.layers import Chain, Layer
from spectrasort_training.rows import Job, Rows

Fitted = tuple[Layer, Array]
"""A layer, and the axis of what comes out of it."""


class Step(Schema):
    needs_bands: ClassVar[bool] = False
    """Whether it reads the axis as wavelengths."""
    keeps_bands: ClassVar[bool] = True
    """Whether each column that comes out still belongs to a wavelength."""
    keeps_signal: ClassVar[bool] = False
    """Whether what comes out is still the reflectance or absorbance that went in."""
    selects: ClassVar[bool] = False
    """Whether it chooses bands by looking at the rows."""

    @abstractmethod
    def fit(self, rows: Rows, job: Job) -> Fitted: ...

    def training_rows(self, rows: Rows, job: Job) -> Rows:
        """The rows that this step and all after it learn from."""
        return rows


class Stage(Chain):
    """A fitted step and what comes out of it. It is stored with the weights, so a saved model can be explained."""

    step: str
    positions: Tensor
    bands: bool
    """Whether `axis` holds wavelengths and not column numbers."""
    selects: bool

    @property
    def axis(self) -> Array:
        return self.positions.numpy().astype(str).astype(float)  # by way of text, 1002.3 in float32 is 1002.3 again
