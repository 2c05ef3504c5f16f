"""Classical families whose class scores are linear in the spectrum."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from spectrasort.model.metrics import balanced_weights
from spectrasort.spectra.spectra import Array
from spectrasort_training.families.tuned import Tuned, affine
from spectrasort_training.layers import Layer
from spectrasort_training.pls import pls
from spectrasort_training.rows import Job, Rows, principal_axes

_ABSENT = -30.0  # the score of a class that a fold has no rows of
_MOST_LOGISTIC_COMPONENTS = 200


class PlsDa(Tuned[int]):
    """PLS on the class indicators, then a linear discriminant on its scores, so that no class masks another."""

    name: Literal["pls-da"] = "pls-da"
    components: tuple[Annotated[int, Field(ge=1, le=200)], ...] = Field(tuple(range(2, 31)), min_length=1)

    standardises: ClassVar[bool] = False

    def grid(self, rows: Rows) -> Sequence[int]:
        return sorted({min(count, len(rows.axis), max(len(rows) // 2, 1)) for count in self.components})

    def scorers(self, rows: Rows, settings: Sequence[int], job: Job) -> Iterator[Layer]:
        centre = rows.values.mean(axis=0)
        rotations = pls(rows.values - centre, rows.members, max(settings))[0].T
        scores = (rows.values - centre) @ rotations
        spread = np.where(scores.any(axis=0), scores.std(axis=0), 1)
        rotations, scores = rotations / spread, scores / spread
        for count in settings:
            weight, bias = next(discriminants(replace(rows, values=scores[:, :count]), [1e-4]))
            yield affine(centre, rotations[:, :count] @ weight, bias)


class Lda(Tuned[float]):
    """Linear discriminant analysis. `shrinkage` is added to each variance within classes, as a share of their mean."""

    name: Literal["lda"] = "lda"
    shrinkage: tuple[PositiveFloat, ...] = Field((1, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6), min_length=1)

    def grid(self, rows: Rows) -> Sequence[float]:
        return self.shrinkage

    def scorers(self, rows: Rows, settings: Sequence[float], job: Job) -> Iterator[Layer]:
        centre = rows.values.mean(axis=0)
        for weight, bias in discriminants(replace(rows, values=rows.values - centre), settings):
            yield affine(centre, weight, bias)


class Logistic(Tuned[float]):
    """Multinomial logistic regression with an L2 penalty, whose inverse is `c`."""

    name: Literal["logistic"] = "logistic"
    c: tuple[PositiveFloat, ...] = Field((0.01, 0.1, 1, 10, 100, 1000, 10_000), min_length=1)
    iterations: PositiveInt = 80

    def grid(self, rows: Rows) -> Sequence[float]:
        return self.c

    def scorers(self, rows: Rows, settings: Sequence[float], job: Job) -> Iterator[Layer]:
        from scipy.optimize import minimize
        from scipy.special import log_softmax

        centre, members, weights = rows.values.mean(axis=0), rows.members, balanced_weights(rows.truth)[:, None]
        variances, directions = principal_axes(rows.values - centre, _MOST_LOGISTIC_COMPONENTS)
        scores = np.column_stack([(rows.values - centre) @ directions.T, np.ones(len(rows))])

        def loss(flat: Array, unit: Array, penalty: Array) -> tuple[float, Array]:
            weight = unit * flat.reshape(len(unit), -1)
            logs = log_softmax(scores @ weight, axis=1)
            slope = scores.T @ (weights * (np.exp(logs) - members)) + penalty * weight
            return (penalty * weight**2).sum() / 2 - (weights * members * logs).sum(), (unit * slope).ravel()

        weight = np.zeros((scores.shape[1], rows.class_count))
        for c in settings:
            penalty = np.append(np.ones(len(variances)), 0)[:, None] / (c * len(rows))
            # Bands are so alike that descent takes thousands of steps, unless each component has a unit of its own.
            unit = (0.02 * np.append(variances, 1)[:, None] + penalty) ** -0.5
            limit: Any = {"maxiter": self.iterations, "maxcor": 5}
            best = minimize(loss, (weight / unit).ravel(), (unit, penalty), "L-BFGS-B", jac=True, options=limit)
            weight = unit * best.x.reshape(weight.shape)
            yield affine(centre, directions.T @ weight[:-1], weight[-1])


def discriminants(rows: Rows, shrinkages: Sequence[float]) -> Iterator[tuple[Array, Array]]:
    """The weight and bias of Fisher's rule with equal priors, for each shrinkage."""
    counts = rows.members.sum(axis=0)
    means = rows.values.T @ rows.members / counts.clip(1)
    variances, directions = principal_axes(rows.within_classes(), rows.values.shape[1])
    along, usual = directions @ means, max(variances.sum() / len(means), 1e-6 * rows.values.var(axis=0).mean(), 1e-30)
    for shrinkage in shrinkages:
        floor = shrinkage * usual
        weight = (means - directions.T @ (along * (variances / (variances + floor))[:, None])) / floor
        yield weight, np.where(counts > 0, -(weight * means).sum(axis=0) / 2, _ABSENT)
