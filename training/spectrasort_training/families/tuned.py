"""What the classical families share: a grid of settings, judged by grouped cross-validation in the training rows."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from spectrasort.model.thresholds import fit_scale
from spectrasort.spectra.spectra import Array
from spectrasort_training.families.base import Family, Learnt
from spectrasort_training.layers import Chain, Dense, Layer, Scale
from spectrasort_training.rows import Job, Rows, apply, one_thread, principal_axes, rounding_errors
from spectrasort_training.steps.base import Step
from spectrasort_training.steps.filters import SavitzkyGolay
from spectrasort_training.steps.scatter import SnvStep
from spectrasort_training.steps.variance import Standardise
from spectrasort_training.validation import inner_folds, log_loss, sample

Setting = TypeVar("Setting")

_WINDOW, _COMPONENTS = 15, 24
_MOST_ROUNDING = 5e-4  # standard deviation in a logit. At worst a probability moves about as much, of the 1e-3 allowed


class Parallel(Layer):
    """Layers that read the same input, with their outputs side by side."""

    layers: nn.Sequential

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([layer(x) for layer in self.layers], dim=1)


class Tuned(Family, Generic[Setting]):
    tune_preprocessing: bool = False
    """Also choose among no preprocessing, SNV and Savitzky–Golay derivatives."""

    check_share: ClassVar[float] = 0.02
    standardises: ClassVar[bool] = True
    most_tuning_rows: ClassVar[int] = 2000

    @abstractmethod
    def grid(self, rows: Rows) -> Sequence[Setting]:
        """The settings to try, simplest first."""

    @abstractmethod
    def scorers(self, rows: Rows, settings: Sequence[Setting], job: Job) -> Iterator[Layer]:
        """For each setting, a layer that gives a score for each class."""

    def fit(self, rows: Rows, job: Job) -> Learnt:
        with one_thread():
            for _, scale, steps, setting in self._rank(rows[sample(rows.truth, self.most_tuning_rows, job.seed)], job):
                layers, prepared = _prepare(steps, rows, job)
                scorer = next(self.scorers(prepared, [setting], job))
                if exportable(Chain(layers=[*layers, scorer]), scale, rows.values):
                    break
            return with_components(layers, scorer, prepared, _COMPONENTS)

    def _rank(self, rows: Rows, job: Job) -> list[tuple[float, float, list[Step], Setting]]:
        """Each trial's held-out loss, the scale that makes its scores logits, and its choices. The best is first."""
        choices, (folds, tested), tried = self._preprocessings(len(rows.axis)), inner_folds(rows, job.seed), []
        for number, steps in enumerate(choices):
            prepared = _prepare(steps, rows, job)[1]
            grid = self.grid(prepared)
            scores = np.zeros((len(grid), len(rows), rows.class_count))
            for held_out in folds:
                for own, scorer in zip(scores, self.scorers(prepared[~held_out], grid, job), strict=True):
                    own[held_out] = apply(scorer, prepared.values[held_out])
            for own, setting in zip(scores[:, tested], grid, strict=True):
                scale = fit_scale(own, rows.truth[tested]) if folds else 0
                tried.append((log_loss(scale * own, rows.truth[tested]) if folds else 0, scale, steps, setting))
            job.progress((number + 1) / (len(choices) + 1))
        return sorted(tried, key=lambda trial: trial[0])

    def _preprocessings(self, bands: int) -> list[list[Step]]:
        choices: list[list[Step]] = [[]]
        if self.tune_preprocessing and bands > _WINDOW:
            slope, curvature = (SavitzkyGolay(window=_WINDOW, derivative=derivative) for derivative in (1, 2))
            choices += [[SnvStep()], [slope], [SnvStep(), slope], [curvature]]
        return [[*steps, Standardise()] for steps in choices] if self.standardises else choices


def affine(centre: Array, weight: Array, bias: Array | float = 0.0) -> Layer:
    """`(x - centre) @ weight + bias`. Centring comes first, or float32 would round the differences away."""
    dense = Dense(weight=weight.T, bias=bias + np.zeros(weight.shape[1]))
    return Chain(layers=[Scale(gain=np.ones(len(centre)), offset=-centre), dense])


def exportable(scorer: Layer, scale: float, values: Array) -> bool:
    """Whether float32 leaves the logits, `scale` times the scores, sharp enough for two runtimes to agree."""
    return bool(scale * np.sqrt(rounding_errors(scorer, values).var(axis=1).mean()) <= _MOST_ROUNDING)


def _prepare(steps: Sequence[Step], rows: Rows, job: Job) -> tuple[list[Layer], Rows]:
    layers = []
    for step in steps:
        layers.append(step.fit(rows, job)[0])
        rows = replace(rows, values=apply(layers[-1], rows.values))
    return layers, rows


def with_components(layers: list[Layer], scorer: Layer, rows: Rows, count: int) -> Learnt:
    """`layers` give `rows`. The features are the class scores and then principal components, for adaptation to use."""
    centre = rows.values.mean(axis=0)
    variances, directions = principal_axes(rows.values - centre, count)
    components = affine(centre, directions.T / np.sqrt(variances + 1e-8 * variances[0]))
    head = Dense(weight=np.eye(rows.class_count, rows.class_count + len(variances)), bias=np.zeros(rows.class_count))
    return Learnt(Chain(layers=[*layers, Parallel(layers=[scorer, components])]), Chain(layers=[head]))
