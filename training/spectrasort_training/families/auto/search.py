"""Ranking the candidates, and joining the best into one graph within a latency budget."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from spectrasort.errors import InputError
from spectrasort.model.metrics import balanced_weights
from spectrasort.model.thresholds import fit_scale, softmax
from spectrasort.spectra.spectra import Array
from spectrasort_training.families.auto import members
from spectrasort_training.families.auto.metrics import Metrics
from spectrasort_training.families.auto.views import VIEWS, Seen, View
from spectrasort_training.families.base import Family, Learnt
from spectrasort_training.families.tuned import Parallel, exportable, with_components
from spectrasort_training.layers import Chain, Dense, Layer, Scale
from spectrasort_training.rows import Job, Rows, apply, one_thread
from spectrasort_training.steps.filters import Dwt
from spectrasort_training.steps.selection import Slice
from spectrasort_training.validation import inner_folds, log_loss, sample

Member = Callable[[Seen, Metrics, int], Layer]

_MOST_COLUMNS, _MOST_SEARCH_ROWS, _COMPONENTS = 400, 1200, 48
_SVMS, _MOST_SVM_CLASSES = (members.flat_svm, members.curved_svm, members.soft_svm), 8  # they solve each class alone
_WHOLE: dict[int, tuple[Member, ...]] = {
    12: (members.kernel_ridge, members.soft_svm, members.quadratic_discriminant),
    36: (members.kernel_ridge, members.quadratic_discriminant),
    4: (members.flat_svm, members.curved_svm, members.linear_discriminant),
}
_WINDOWED: dict[int, tuple[Member, ...]] = {
    14: (members.additive_ridge, members.kernel_ridge, members.quadratic_discriminant),
    5: (members.kernel_ridge,),
}
# A paced decision on a server core. `benchmarks/auto.py latency` holds it against a measurement.
FIXED_US, _LAYER_US, _WEIGHT_US = 160.0, 3.0, 1.3e-4
_JOINING = 3  # layers that sum the members and give the components


@dataclass(frozen=True, eq=False)
class Candidate:
    view: View
    depth: int
    member: Member
    least_us: float
    """Its latency when fitted to an inner fold. More rows can only add to it."""
    scale: float
    bias: Array
    loss: float

    def __str__(self) -> str:
        return f"{self.member.__name__.replace('_', ' ').replace('svm', 'SVM')} on {self.view.name}, depth {self.depth}"


class Ensemble(Chain):
    """Members side by side, and then their weighted sum."""

    names: str
    """One line for each member, the best first."""


class Auto(Family):
    name: Literal["auto"] = "auto"
    latency_us: PositiveFloat = 700
    """The most that one decision may take, by an estimate for a PC. Members that do not fit are passed over."""
    members: Annotated[int, Field(ge=1, le=32)] = 12

    check_share: ClassVar[float] = 0.02

    def fit(self, rows: Rows, job: Job) -> Learnt:
        with one_thread():
            narrowing, rows, centre = _narrow(rows, job)
            views = [view for view in VIEWS if view.suits(len(rows.axis))]
            seen, candidates = {}, []
            for number, view in enumerate(views):
                seen[view] = view.fit(rows, centre)
                candidates += _try(view, seen[view][sample(rows.truth, _MOST_SEARCH_ROWS, job.seed)], job.seed)
                job.progress((number + 1) / (len(views) + 1))
            spent_us = FIXED_US + _JOINING * _LAYER_US + latency_us(narrowing)
            chosen = self._choose(candidates, seen, rows, spent_us, job.seed)
            return _assemble(narrowing, chosen, seen, rows)

    def _choose(
        self, candidates: Sequence[Candidate], seen: dict[View, Seen], rows: Rows, spent_us: float, seed: int
    ) -> dict[Candidate, Layer]:
        """The best that fit the budget, fitted to all rows. Weights fitted to so few rows do no better than a mean."""
        chosen: dict[Candidate, Layer] = {}
        metrics, least_us, last_resort = cache(lambda view, depth: Metrics(seen[view], depth, seed)), math.inf, {}
        for candidate in sorted(candidates, key=lambda candidate: candidate.loss):
            own, before_us = seen[candidate.view], spent_us + _LAYER_US + _WEIGHT_US * rows.class_count**2
            if all(other.view is not candidate.view for other in chosen):
                before_us += latency_us(own.layer) + _WEIGHT_US * (_COMPONENTS + 3) * len(own.rounding)
            if (after_us := before_us + candidate.least_us) <= self.latency_us:
                layer = candidate.member(own, metrics(candidate.view, candidate.depth), seed)
                after_us = before_us + latency_us(layer)
            if after_us > self.latency_us:
                least_us = min(least_us, after_us)
            elif exportable(Chain(layers=[own.layer, layer]), candidate.scale, rows.values):
                chosen[candidate], spent_us = layer, after_us
                if len(chosen) == self.members:
                    break
            else:
                last_resort = {candidate: layer}
        if not chosen and not last_resort:
            raise InputError(
                f"No model for this table fits a latency of {self.latency_us:g} µs. "
                f"Raise --latency-us to {math.ceil(1.1 * least_us)} or more."
            )
        return chosen or last_resort


def member_names(graph: Layer) -> list[str]:
    """What `auto` chose, the best first. Any other model has none."""
    return [name for part in graph.modules() if isinstance(part, Ensemble) for name in part.names.splitlines()]


def latency_us(layer: Layer) -> float:
    """An estimate from its size. A measurement would make the model depend on what else the machine was doing."""
    leaves = sum(not any(module.children()) for module in layer.modules())
    return _LAYER_US * leaves + _WEIGHT_US * sum(tensor.numel() for tensor in layer.buffers())


def _narrow(rows: Rows, job: Job) -> tuple[Layer, Rows, Array]:
    """A layer that centres the rows and, where bands are many, averages neighbours. Also the centre after that."""
    axis, centre = rows.axis, rows.values.mean(axis=0)
    layer: Layer = Scale(gain=np.ones(len(axis)), offset=-centre)
    if len(axis) > _MOST_COLUMNS:
        level = min(math.ceil(math.log2(len(axis) / _MOST_COLUMNS)), 6)
        wavelet, axis = Dwt(wavelet="db1", level=level).fit(replace(rows, values=0 * centre[None]), job)
        layer, centre = Chain(layers=[layer, wavelet]), apply(wavelet, centre[None])[0]
    return layer, replace(rows, values=apply(layer, rows.values), axis=axis), centre


def _try(view: View, seen: Seen, seed: int) -> list[Candidate]:
    """Every member on one view. The view has seen all these rows, but none of their labels."""
    rows, (folds, tested), candidates = seen.rows, inner_folds(seen.rows, seed), []
    for depth, kinds in (_WHOLE if seen.parts == 1 else _WINDOWED).items():
        metrics = [Metrics(seen[~held_out], depth, seed) for held_out in folds]
        for member in kinds:
            if member in _SVMS and rows.class_count > _MOST_SVM_CLASSES:
                continue
            scores, least_us = np.zeros((len(rows), rows.class_count)), 0.0
            for held_out, own in zip(folds, metrics, strict=True):
                layer = member(seen[~held_out], own, seed)
                scores[held_out], least_us = apply(layer, rows.values[held_out]), latency_us(layer)
            candidates.append(Candidate(view, depth, member, least_us, *_judge(scores[tested], rows.truth[tested])))
    return candidates


def _judge(scores: Array, truth: Array) -> tuple[float, Array, float]:
    """The scale and bias that make held-out scores into logits, and their loss.

    A flexible member fits its rows whatever their weights, so only a bias set here stops it favouring a large class.
    """
    scores, bias = np.asfortranarray(scores), np.zeros(scores.shape[1])  # sums across few classes are quicker so
    if not len(truth):
        return 1.0, bias, 0.0
    scale = fit_scale(scores, truth)
    if len(np.unique(truth)) == len(bias):
        weights, members = len(truth) * balanced_weights(truth), np.eye(len(bias))[truth]
        for _ in range(4):  # damped Newton steps, with a penalty worth two rows
            shares = softmax(scale * scores + bias)
            bias -= (weights @ (shares - members) + 2 * bias) / (2 * weights @ (shares * (1 - shares)) + 2)
    logits = scale * scores + bias
    return scale, bias, log_loss(fit_scale(logits, truth) * logits, truth)


def _assemble(narrowing: Layer, chosen: dict[Candidate, Layer], seen: dict[View, Seen], rows: Rows) -> Learnt:
    used, slices, start = dict.fromkeys(candidate.view for candidate in chosen), {}, 0
    for view in used:
        slices[view], start = (start, start + len(seen[view].rounding)), start + len(seen[view].rounding)
    voters = [
        Chain(layers=[Slice(start=slices[candidate.view][0], stop=slices[candidate.view][1]), layer])
        for candidate, layer in chosen.items()
    ]
    centring = (np.eye(rows.class_count) - 1 / rows.class_count) / len(chosen)
    vote = Dense(
        weight=np.hstack([candidate.scale * centring for candidate in chosen]),
        bias=centring @ sum(candidate.bias for candidate in chosen),
    )
    ensemble = Ensemble(layers=[Parallel(layers=voters), vote], names="\n".join(map(str, chosen)))
    scores = replace(rows, values=np.hstack([seen[view].rows.values for view in used]))
    return with_components(
        [narrowing, Parallel(layers=[seen[view].layer for view in used])], ensemble, scores, _COMPONENTS
    )
