"""The ways of preprocessing that `auto` tries. Each folds, with its principal components, into one dense layer."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from spectrasort.spectra.spectra import Array
from spectrasort_training.layers import Chain, Dense, Layer
from spectrasort_training.rows import Job, Rows, apply, principal_axes, rounding_errors
from spectrasort_training.steps.filters import SavitzkyGolay

_COMPONENTS, _WINDOW_COMPONENTS, _SIZE_COMPONENTS = 80, 32, 8
_FILTER_WINDOW = {1: 7, 2: 11}
_WHOLE = ((0.0, 1.0),)
_WINDOWS = tuple((start / 8, (start + 2) / 8) for start in range(7))


class DivideBySize(Layer):
    """Each part holds scores and then the coordinates of its size. Gives the scores over that size."""

    offset: Tensor

    def forward(self, x: Tensor) -> Tensor:
        count, width = self.offset.shape
        parts = x.reshape(len(x), count, -1)
        size = parts[:, :, width:]
        inverse = (size * size).sum(dim=2, keepdim=True).clamp(min=1e-12).rsqrt()
        return (parts[:, :, :width] * inverse + self.offset).flatten(1)


@dataclass(frozen=True)
class View:
    name: str
    derivative: int = 0
    baseline: int | None = None
    """Take out a polynomial of this order and divide by the size of what is left. Order 0 is SNV."""
    spans: tuple[tuple[float, float], ...] = _WHOLE
    """The parts of the spectrum that are treated apart, as shares of its length."""

    def suits(self, bands: int) -> bool:
        start, stop = self.spans[0]
        return (stop - start) * bands >= (1 if self is RAW else 12 if self.derivative or self.baseline else 6)

    def fit(self, rows: Rows, centre: Array) -> Seen:
        """`rows` have had `centre` taken from them, so that float32 keeps their small differences."""
        bands, spectra = len(rows.axis), rows.values + centre
        matrix = np.eye(bands)
        if self.derivative:
            step = SavitzkyGolay(window=_FILTER_WINDOW[self.derivative], derivative=self.derivative)
            matrix = apply(step.fit(replace(rows, values=0 * matrix[:1]), Job())[0], matrix)
        parts = [matrix[:, int(start * bands) : int(stop * bands)] for start, stop in self.spans]
        most = _COMPONENTS if len(parts) == 1 else _WINDOW_COMPONENTS
        width = min(most, max(len(rows) // 2, 1), *(part.shape[1] for part in parts))
        weights, offsets = zip(*(self._project(spectra, part, width) for part in parts), strict=True)
        weight = np.hstack(weights)
        layers: list[Layer] = [Dense(weight=weight.T, bias=(self.baseline is not None) * centre @ weight)]
        if self.baseline is not None:
            layers.append(DivideBySize(offset=np.stack(offsets)))
        return Seen.through(layers, rows, len(parts))

    def _project(self, values: Array, matrix: Array, width: int) -> tuple[Array, Array]:
        """The weight and offset that give one part's scores, with its bands standardised."""
        sizing = np.zeros((len(matrix), 0))
        if self.baseline is not None:
            powers = np.linalg.qr(np.vander(np.linspace(-1, 1, matrix.shape[1]), self.baseline + 1))[0]
            matrix = matrix - matrix @ powers @ powers.T
            matrix /= (values @ matrix).std() or 1
            # Nearly all of the size lies in a few directions, so the graph need not form the filtered spectrum.
            sizing = matrix @ _leading(values @ matrix, _SIZE_COMPONENTS)
        shapes = values @ matrix
        if self.baseline is not None:
            shapes /= np.linalg.norm(values @ sizing, axis=1, keepdims=True).clip(1e-6)
        mean, spread = shapes.mean(axis=0), shapes.std(axis=0)
        spread = spread.clip(1e-3 * spread.max() or 1)
        weight = _leading((shapes - mean) / spread, width) / spread[:, None]
        return np.hstack([matrix @ weight, sizing]), -mean @ weight


RAW = View("raw")
VIEWS = (
    View("SNV", baseline=0),
    RAW,
    View("SNV of the slope", derivative=1, baseline=0),
    View("curvature", derivative=2),
    View("detrended SNV", baseline=2),
    View("SNV of the first half", baseline=0, spans=((0.0, 0.5),)),
    View("SNV of the second half", baseline=0, spans=((0.5, 1.0),)),
    View("SNV in windows", baseline=0, spans=_WINDOWS),
    View("slope in windows", derivative=1, spans=_WINDOWS),
)


@dataclass(frozen=True, eq=False)
class Seen:
    """Rows as a view gives them."""

    layer: Layer
    rows: Rows
    parts: int
    rounding: Array
    """How far float32 puts each column from its exact value."""

    @staticmethod
    def through(layers: list[Layer], rows: Rows, parts: int) -> Seen:
        layer = Chain(layers=layers)
        rounding = np.sqrt(np.mean(rounding_errors(layer, rows.values) ** 2, axis=0))
        scores = replace(rows, values=apply(layer, rows.values), axis=np.arange(len(rounding), dtype=float))
        return Seen(layer, scores, parts, rounding)

    def __getitem__(self, chosen: Array) -> Seen:
        return replace(self, rows=self.rows[chosen])


def _leading(values: Array, count: int) -> Array:
    """Principal directions, one a column, with zeros for those that the rows do not have."""
    directions = principal_axes(values, count)[1].T
    return np.pad(directions, ((0, 0), (0, count - directions.shape[1])))
