"""Steps that keep some bands and drop the rest."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator
from torch import Tensor

from spectrasort.errors import InputError
from spectrasort.model.folds import deal_folds
from spectrasort.spectra.spectra import Array
from spectrasort_training.layers import Layer
from spectrasort_training.pls import pls
from spectrasort_training.rows import Job, Rows, principal_axes
from spectrasort_training.steps.base import Fitted, Step

_FEWEST_BANDS = 2
_FOLDS, _JACKKNIFE_FOLDS = 5, 20
_CARS_SHARE = 0.8
_SPA_STARTS = 100

Count = Annotated[int, Field(ge=1, le=100)]
Regression = Callable[[Array, Array], tuple[Array, Array]]
"""Centred rows and targets to the rotations and loadings of nested models, as `pls` gives them."""


class Slice(Layer):
    start: int
    stop: int

    def forward(self, x: Tensor) -> Tensor:
        return x[:, self.start : self.stop]


class Select(Layer):
    columns: Tensor

    def forward(self, x: Tensor) -> Tensor:
        return x.index_select(1, self.columns)


class Crop(Step):
    """The bands from `low` to `high` inclusive, in the unit of the axis."""

    step: Literal["crop"] = "crop"
    low: NonNegativeFloat = 0.0
    high: NonNegativeFloat | None = None

    needs_bands: ClassVar[bool] = True
    keeps_signal: ClassVar[bool] = True

    @model_validator(mode="after")
    def _ascending(self) -> "Crop":
        if self.high is not None and self.high <= self.low:
            raise ValueError(f"low ({self.low:g}) must be less than high ({self.high:g}).")
        return self

    def fit(self, rows: Rows, job: Job) -> Fitted:
        high = np.inf if self.high is None else self.high
        kept = np.flatnonzero((rows.axis >= self.low) & (rows.axis <= high))
        if len(kept) < _FEWEST_BANDS:
            raise InputError(
                f"The crop step's range, {self.low:g} to {high:g}, holds {len(kept)} of the bands, which run from "
                f"{rows.axis.min():g} to {rows.axis.max():g}. Change low and high in the recipe."
            )
        return Slice(start=int(kept[0]), stop=int(kept[-1]) + 1), rows.axis[kept]


class Selection(Step):
    keeps_signal: ClassVar[bool] = True
    selects: ClassVar[bool] = True

    @abstractmethod
    def choose(self, rows: Rows, seed: int) -> Array:
        """Column numbers."""

    def fit(self, rows: Rows, job: Job) -> Fitted:
        kept = np.unique(self.choose(rows, job.seed) if len(rows.axis) > _FEWEST_BANDS else range(len(rows.axis)))
        return Select(columns=kept), rows.axis[kept]


class Cars(Selection):
    """Competitive adaptive reweighted sampling: bands with small PLS coefficients die out, run by run."""

    step: Literal["cars"] = "cars"
    runs: Annotated[int, Field(ge=2, le=1000)] = 50
    components: Count = 10

    def choose(self, rows: Rows, seed: int) -> Array:
        random, columns, groups = np.random.default_rng(seed), len(rows.axis), np.unique(rows.groups)
        folds, targets, alive = deal_folds(rows.truth, rows.groups, _FOLDS, seed), rows.members, np.arange(columns)
        tried: dict[tuple[int, ...], float] = {}
        for quota in np.geomspace(columns, _FEWEST_BANDS, self.runs).round().astype(int):
            drawn = np.isin(rows.groups, random.choice(groups, int(np.ceil(_CARS_SHARE * len(groups))), replace=False))
            coefficients = _coefficients(rows.values[np.ix_(drawn, alive)], targets[drawn], self.components)
            weights = np.linalg.norm(coefficients, axis=1) + 1e-300
            strongest = np.argsort(-weights)[:quota]
            survivors = random.choice(strongest, columns, p=weights[strongest] / weights[strongest].sum())
            alive = alive[np.union1d(survivors, strongest[:_FEWEST_BANDS])]
            if (subset := tuple(alive.tolist())) not in tried:
                errors = _errors(lambda x, y: pls(x, y, self.components), rows.values[:, alive], targets, folds)
                tried[subset] = errors.min()
        return np.array(min(tried, key=tried.__getitem__))


class Spa(Selection):
    """Successive projections: chains of bands that repeat each other least, judged by linear regression."""

    step: Literal["spa"] = "spa"
    most: Annotated[int, Field(ge=_FEWEST_BANDS, le=100)] = 30

    def choose(self, rows: Rows, seed: int) -> Array:
        folds, centred = deal_folds(rows.truth, rows.groups, _FOLDS, seed), rows.values - rows.values.mean(axis=0)
        most, gram = max(min(self.most, len(rows) // 2), _FEWEST_BANDS), centred.T @ centred
        tried = []
        for start in np.unique(np.linspace(0, len(gram) - 1, _SPA_STARTS).astype(int)):
            chain = projection_chain(gram, start, most)
            errors = _errors(_least_squares, centred[:, chain], rows.members, folds)[_FEWEST_BANDS - 1 :]
            tried += [(error, chain[:count]) for count, error in enumerate(errors, _FEWEST_BANDS)]
        return np.array(min(tried)[1]) if tried else _passing(gram.diagonal(), np.inf)


class Uve(Selection):
    """Uninformative variable elimination: keep bands whose PLS coefficient is steadier than those of added noise."""

    step: Literal["uve"] = "uve"
    components: Count = 15
    quantile: Annotated[float, Field(gt=0, le=1)] = 0.99

    def choose(self, rows: Rows, seed: int) -> Array:
        targets, folds = rows.members, deal_folds(rows.truth, rows.groups, _FOLDS, seed)
        count = int(_errors(lambda x, y: pls(x, y, self.components), rows.values, targets, folds).argmin()) + 1
        # The noise is too faint to change the model, and a coefficient's steadiness does not depend on its scale.
        noise = np.random.default_rng(seed).normal(0, 1e-10 * rows.values.std(), rows.values.shape)
        both, folds = np.hstack([rows.values, noise]), deal_folds(rows.truth, rows.groups, _JACKKNIFE_FOLDS, seed)
        fits = np.array([_coefficients(both[folds != k], targets[folds != k], count) for k in np.unique(folds)])
        steadiness = np.linalg.norm(fits.mean(axis=0), axis=1) / np.linalg.norm(fits.std(axis=0), axis=1).clip(1e-300)
        of_bands, of_noise = np.split(steadiness, 2)
        return _passing(of_bands, np.quantile(of_noise, self.quantile))


class Loadings(Selection):
    """The bands within `width` of a peak or trough of the leading principal components."""

    step: Literal["loadings"] = "loadings"
    components: Count = 3
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.5
    """As a share of the component's largest loading."""
    width: NonNegativeFloat = 10.0

    needs_bands: ClassVar[bool] = True

    def choose(self, rows: Rows, seed: int) -> Array:
        sizes = np.abs(principal_axes(rows.values - rows.values.mean(axis=0), self.components)[1])
        beside = np.pad(sizes, ((0, 0), (1, 1)))
        peaks = (sizes >= np.maximum(beside[:, :-2], beside[:, 2:])) & (sizes >= self.threshold * sizes.max(1)[:, None])
        distances = np.abs(rows.axis[:, None] - rows.axis[peaks.any(axis=0)]).min(axis=1)
        return _passing(-distances, -self.width)


class Correlation(Selection):
    """The bands whose Pearson correlation with the rows' order is significant at `p`."""

    step: Literal["correlation"] = "correlation"
    p: Annotated[float, Field(gt=0, lt=1)] = 0.01

    def choose(self, rows: Rows, seed: int) -> Array:
        from scipy.special import stdtrit

        if rows.order is None or not np.ptp(rows.order):
            raise InputError(
                "The correlation step needs a numeric column that differs between rows, such as pickling time. "
                "Name it with --order."
            )
        centred, order = rows.values - rows.values.mean(axis=0), rows.order - rows.order.mean()
        sizes = np.abs(order @ centred) / (np.linalg.norm(order) * np.linalg.norm(centred, axis=0)).clip(1e-300)
        freedom = max(len(rows) - 2, 1)
        critical = stdtrit(freedom, self.p / 2)
        return _passing(sizes, abs(critical) / np.sqrt(freedom + critical**2))


def projection_chain(gram: Array, start: int, most: int) -> list[int]:
    """From column `start`, each time the column with the most left outside the span of those before it."""
    left, factors, chain, column = gram.diagonal().copy(), np.zeros((most, len(gram))), list[int](), int(start)
    while len(chain) < most and left[column] > 1e-12 * gram.diagonal().max():
        factors[len(chain)] = (gram[column] - factors[:, column] @ factors) / np.sqrt(left[column])
        left -= factors[len(chain)] ** 2
        chain.append(column)
        column = int(left.argmax())
    return chain


def _passing(merits: Array, least: float) -> Array:
    """The columns that reach `least`, or the best two if fewer do: validation then shows what they are worth."""
    return np.argsort(-merits, kind="stable")[: max(np.count_nonzero(merits >= least), _FEWEST_BANDS)]


def _coefficients(values: Array, targets: Array, components: int) -> Array:
    rotations, loadings = pls(values - values.mean(axis=0), targets, components)
    return np.asarray(rotations.T @ loadings)


def _least_squares(centred: Array, targets: Array) -> tuple[Array, Array]:
    """Regressions on the first column, the first two, and so on."""
    gram = centred.T @ centred
    rotations = np.linalg.inv(np.linalg.cholesky(gram + (1e-13 * gram.trace() + 1e-30) * np.eye(len(gram))))
    return rotations, rotations @ (centred.T @ targets)


def _errors(regression: Regression, values: Array, targets: Array, folds: Array) -> Array:
    """The held-out squared error of each of the nested models."""
    errors = []
    for own in (folds == fold for fold in np.unique(folds)):
        seen = ~own if folds.any() else own  # a single group leaves nothing to hold out
        mean = values[seen].mean(axis=0)
        rotations, loadings = regression(values[seen] - mean, targets[seen])
        terms = (rotations @ (values[own] - mean).T)[:, :, None] * loadings[:, None, :]
        errors.append(((terms.cumsum(axis=0) + targets[seen].mean(axis=0) - targets[own]) ** 2).sum(axis=(1, 2)))
    return np.asarray(np.sum(errors, axis=0))
