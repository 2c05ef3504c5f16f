"""The classifiers that `auto` tries. Each takes a view of some rows and its metrics, and gives class scores."""

import numpy as np
import torch
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from torch import Tensor

from spectrasort.model.metrics import balanced_weights
from spectrasort.spectra.spectra import Array
from spectrasort_training.families.auto.metrics import Metrics
from spectrasort_training.families.auto.views import Seen
from spectrasort_training.layers import Chain, Dense, Layer
from spectrasort_training.rows import Rows, apply, principal_axes
from spectrasort_training.validation import sample

_MOST_SUPPORT, _RIDGE = 1000, 1e-2
_SVM_SUPPORT, _SVM_ROUNDS = 128, 8
_MOST_DIMENSIONS, _DEGREES, _LEAST_VARIANCE, _OWN_SHARE = 80, 5, 0.05, 0.6


class ToSphere(Layer):
    """Rows lifted off their plane and drawn onto a sphere, so that an outlying row still has neighbours."""

    lift: float

    def forward(self, x: Tensor) -> Tensor:
        lifted = torch.nn.functional.pad(x, (0, 1), value=self.lift)
        return lifted * (2 * (lifted * lifted).sum(dim=1, keepdim=True)).rsqrt()


class Cauchy(Layer):
    """1 / (1 + squared distance) to each support row, summed over parts, less the ones that float32 would round to."""

    doubled: Tensor
    squares: Tensor

    def forward(self, x: Tensor) -> Tensor:
        if len(self.doubled) == 1:
            closeness = torch.nn.functional.linear(x, self.doubled[0], self.squares[0, 0]).sub_(_squared(x))
            return closeness.div_(1 - closeness)
        parts = x.reshape(len(x), len(self.doubled), -1).transpose(0, 1)
        closeness = (parts @ self.doubled.transpose(1, 2)).add_(self.squares).sub_(_squared(parts))
        return closeness.div_(1 - closeness).sum(dim=0)

    @staticmethod
    def of(support: Array, parts: int) -> "Cauchy":
        split = np.stack(np.hsplit(support, parts))
        return Cauchy(doubled=2 * split, squares=-(split**2).sum(axis=2)[:, None])


class StudentT(Layer):
    """From each class's whitened coordinates to its log probability, which has a floor: tails are not to be trusted."""

    bias: Tensor
    degrees: int
    power: float

    def forward(self, x: Tensor) -> Tensor:
        coordinates = x.reshape(len(x), len(self.bias), -1)
        densities = self.bias - self.power * ((coordinates * coordinates).sum(dim=2) + self.degrees).log()
        return (densities.softmax(dim=1) + 1e-3).log()


def kernel_ridge(seen: Seen, metrics: Metrics, seed: int) -> Layer:
    """Follows classes of any shape."""
    return _ridge([_linear(metrics.local), ToSphere(lift=0.55)], seen.rows, 1, seed)


def additive_ridge(seen: Seen, metrics: Metrics, seed: int) -> Layer:
    """Each window of the spectrum is compared alone, so one that varies wildly does not spoil the others."""
    return _ridge([_linear(metrics.whitening * np.sqrt(seen.parts))], seen.rows, seen.parts, seed)


def flat_svm(seen: Seen, metrics: Metrics, seed: int) -> Layer:
    """All but linear. The SVMs suit grades that are cut from a continuous quantity, such as protein."""
    return _svm(seen.rows, metrics.whitening * np.sqrt(0.005), 3e-4, seed)


def curved_svm(seen: Seen, metrics: Metrics, seed: int) -> Layer:
    return _svm(seen.rows, metrics.whitening * np.sqrt(0.05), 3e-3, seed)


def soft_svm(seen: Seen, metrics: Metrics, seed: int) -> Layer:
    return _svm(seen.rows, metrics.whitening * np.sqrt(0.05), 3e-2, seed)


def linear_discriminant(seen: Seen, metrics: Metrics, seed: int) -> Layer:
    return _discriminant(seen.rows, metrics.whitening, 0)


def quadratic_discriminant(seen: Seen, metrics: Metrics, seed: int) -> Layer:
    """For classes that differ in how they vary."""
    return _discriminant(seen.rows, metrics.whitening, _OWN_SHARE)


def _svm(rows: Rows, metric: Array, ridge: float, seed: int) -> Layer:
    """Each class against the rest, with squared hinge loss."""
    chosen = sample(rows.truth, _SVM_SUPPORT, seed)
    kernel = Chain(layers=[_linear(metric), Cauchy.of(rows.values[chosen] @ metric, 1)])
    features, unmix = _nystroem(apply(kernel, rows.values) + 1, chosen)
    signs, weights = 2 * rows.members - 1, len(rows) * balanced_weights(rows.truth)
    solution = _least_squares(features, signs, weights, ridge)
    for number in range(rows.class_count if rows.class_count > 2 else 1):
        inside = np.ones(len(rows), bool)
        for _ in range(_SVM_ROUNDS):  # Newton's method: refit on the rows that are inside the margin
            before, inside = inside, signs[:, number] * (features @ solution[:, number]) < 1
            if (before != inside).sum() <= len(rows) // 200 or not inside.any():
                break
            own = _least_squares(features[inside], signs[inside, number, None], weights[inside], ridge)
            solution[:, number] = own[:, 0]
    if rows.class_count == 2:
        solution[:, 1] = -solution[:, 0]
    dual = unmix @ solution[:-1]
    return Chain(layers=[kernel, Dense(weight=dual.T, bias=solution[-1] + dual.sum(axis=0))])


def _discriminant(rows: Rows, metric: Array, own_share: float) -> Layer:
    """Each class is a Student's t whose covariance is `own_share` its own, and otherwise that of all classes."""
    if len(metric) > _MOST_DIMENSIONS:
        metric = metric @ principal_axes(rows.values @ metric, _MOST_DIMENSIONS)[1].T
    within, counts = rows.within_classes() @ metric, rows.members.sum(axis=0)
    floor = _LEAST_VARIANCE * max(within.var(axis=0).max(), 1e-6)
    shared = (1 - own_share) * within.T @ within / len(rows) + floor * np.eye(metric.shape[1])
    own = [within[rows.truth == number] for number in range(rows.class_count)]
    roots = np.linalg.cholesky([shared + own_share * part.T @ part / max(len(part), 1) for part in own])
    weight, means = np.linalg.inv(roots), rows.members.T @ rows.values @ metric / counts.clip(1)[:, None]
    bias = np.where(counts > 0, -np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1), -1e4)
    whiten = Dense(weight=np.vstack(list(weight)), bias=-(weight @ means[:, :, None]).ravel())
    # Half the log density, since the true one is far too sure in so many dimensions.
    density = StudentT(bias=(bias - bias.max()) / 2, degrees=_DEGREES, power=(len(shared) + _DEGREES) / 4)
    return Chain(layers=[_linear(metric), whiten, density])


def _ridge(layers: list[Layer], rows: Rows, parts: int, seed: int) -> Layer:
    chosen, points = sample(rows.truth, _MOST_SUPPORT, seed), apply(Chain(layers=layers), rows.values)
    cauchy, weights = Cauchy.of(points[chosen], parts), len(rows) * balanced_weights(rows.truth)
    kernel, targets = apply(cauchy, points), rows.members - 1 / rows.class_count
    kernel /= parts
    if len(chosen) == len(rows):
        kernel += 2  # one is the kernel's own, and the other gives an intercept
        dual = _solve(kernel, _RIDGE / weights, targets)
        bias = 2 * dual.sum(axis=0)
    else:
        features, unmix = _nystroem(kernel + 1, chosen)
        solution = _least_squares(features, targets, weights, _RIDGE)
        dual = unmix @ solution[:-1]
        bias = solution[-1] + dual.sum(axis=0)
    return Chain(layers=[*layers, cauchy, Dense(weight=dual.T / parts, bias=bias)])


def _nystroem(kernel: Array, chosen: Array) -> tuple[Array, Array]:
    """Features whose products imitate the kernel, with a last column of ones, and the matrix that makes them."""
    identity = np.eye(len(chosen))
    root = np.linalg.cholesky(kernel[chosen] + 1e-7 * len(chosen) * identity)  # the kernel was rounded to float32
    unmix = solve_triangular(root, identity, lower=True, check_finite=False).T
    return np.column_stack([kernel @ unmix, np.ones(len(kernel))]), unmix


def _least_squares(features: Array, targets: Array, weights: Array, ridge: float) -> Array:
    weighted = features * np.sqrt(weights)[:, None]
    return _solve(weighted.T @ weighted, ridge, features.T @ (weights[:, None] * targets))


def _solve(gram: Array, ridge: Array | float, targets: Array) -> Array:
    """Overwrites `gram`."""
    gram[np.diag_indices(len(gram))] += ridge
    factor = cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
    return np.asarray(cho_solve(factor, targets, check_finite=False))


def _linear(matrix: Array) -> Layer:
    return Dense(weight=matrix.T, bias=np.zeros(matrix.shape[1]))


def _squared(x: Tensor) -> Tensor:
    return (x * x).sum(dim=-1, keepdim=True)
