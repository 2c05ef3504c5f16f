"""A support vector machine for each class against the rest."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import groupby, product
from typing import ClassVar, Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor
from torch.nn.functional import linear

from spectrasort.model.metrics import balanced_weights
from spectrasort.spectra.spectra import Array
from spectrasort_training.families.tuned import Tuned, affine
from spectrasort_training.layers import Chain, Dense, Layer
from spectrasort_training.rows import Job, Rows, apply, principal_axes
from spectrasort_training.validation import sample

Shape = Literal["rbf", "polynomial", "sigmoid", "linear"]
Setting = tuple[Shape, float, float]

_MOST_ROWS, _MOST_COMPONENTS = 4000, 128
_ITERATIONS_PER_ROW = 100  # classes that overlap would keep the solver busy for minutes at a large `c`


class Kernel(Layer):
    """How alike a row is to each support row, less the kernel's constant term, which float32 would round against."""

    support: Tensor
    halves: Tensor
    shape: Shape

    def __init__(self, support: Array, shape: Shape) -> None:
        super().__init__(support=support, shape=shape)
        self.register_buffer("halves", (self.support**2).sum(dim=1) / 2)

    def forward(self, x: Tensor) -> Tensor:
        products = linear(x, self.support)
        if self.shape == "rbf":
            half = torch.tanh(products - self.halves - (x * x).sum(dim=1, keepdim=True) / 2)
            return 2 * half / (1 - half)  # expm1, which neither runtime has
        if self.shape == "polynomial":
            return products * (3 + products * (3 + products))
        return products.tanh() if self.shape == "sigmoid" else products


class Svm(Tuned[Setting]):
    """`gamma` is per column. The polynomial kernel is cubic."""

    name: Literal["svm"] = "svm"
    kernels: tuple[Shape, ...] = Field(("rbf",), min_length=1)
    gamma: tuple[PositiveFloat, ...] = Field((0.01, 0.1, 1), min_length=1)
    c: tuple[PositiveFloat, ...] = Field((1, 30, 1000), min_length=1)

    most_tuning_rows: ClassVar[int] = 1000

    def grid(self, rows: Rows) -> Sequence[Setting]:
        return list(product(self.kernels, self.gamma, self.c))

    def scorers(self, rows: Rows, settings: Sequence[Setting], job: Job) -> Iterator[Layer]:
        rows = rows[sample(rows.truth, _MOST_ROWS, job.seed)]
        centre = rows.values.mean(axis=0)
        directions = principal_axes(rows.values - centre, _MOST_COMPONENTS)[1].T
        for (shape, gamma), alike in groupby(settings, lambda setting: setting[:2]):
            project = affine(centre, directions * np.sqrt(gamma / len(centre)))
            points = apply(project, rows.values)
            kernel = apply(Kernel(points, shape), points)
            for *_, c in alike:
                weight, bias = _solve(kernel, rows, c)
                used = weight.any(axis=0) | (np.arange(len(rows)) == 0)
                yield Chain(layers=[project, Kernel(points[used], shape), Dense(weight=weight[:, used], bias=bias)])


def _solve(kernel: Array, rows: Rows, c: float) -> tuple[Array, Array]:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import SVC

    weight, bias = np.zeros((rows.class_count, len(rows))), np.where(rows.members.any(axis=0), 0.0, -3.0)
    present = np.unique(rows.truth)
    for number in present if len(present) > 2 else present[1:]:
        machine = SVC(C=c, kernel="precomputed", max_iter=_ITERATIONS_PER_ROW * len(rows))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            machine.fit(kernel, rows.truth == number, len(rows) * balanced_weights(rows.truth))
        weight[number, machine.support_], bias[number] = machine.dual_coef_[0], machine.intercept_[0]
    if len(present) == 2:
        weight[present[0]], bias[present[0]] = -weight[present[1]], -bias[present[1]]
    return weight, bias
