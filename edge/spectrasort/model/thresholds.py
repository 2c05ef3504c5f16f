"""Calibration and thresholds, set on the outputs of rows that the model did not see."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from spectrasort.model.manifest import Protection, Thresholds
from spectrasort.model.metrics import balanced_weights
from spectrasort.spectra.spectra import Array

_ORDINARY_SHARE = 0.995  # of held-out rows that the novelty limit lets through
_NOVELTY_MARGIN = 1.1
_CEILING_MARGIN = 0.999  # keeps the row that sets a ceiling on its safe side after float32 rounding


@dataclass(frozen=True)
class Policy:
    """What the plant asks of a model."""

    classes: Sequence[str]
    prior: Sequence[float]
    confidence: float
    protect: Mapping[str, float]


@dataclass(frozen=True, eq=False)
class Calibration:
    """Probabilities are `softmax(scale * logits + bias)`, and novelty is a distance over `novelty_limit`."""

    scale: float
    bias: Array
    novelty_limit: float
    thresholds: Thresholds

    @staticmethod
    def fit(logits: Array, distances: Array, truth: Array, policy: Policy) -> Calibration:
        """`logits` come from a classifier that weighs all classes alike."""
        scale, bias = fit_scale(logits, truth), prior_bias(policy.prior)
        probabilities = softmax(scale * logits + bias)
        protect = {}
        for name, share in policy.protect.items():
            number = policy.classes.index(name)
            own = probabilities[truth == number, number]
            protect[name] = Protection(share=share, ceiling=fit_ceiling(own, share))
        thresholds = Thresholds(confidence=policy.confidence, protect=protect)
        return Calibration(scale, bias, novelty_limit(distances), thresholds)

    def probabilities(self, logits: Array) -> Array:
        return softmax(self.scale * logits + self.bias)


def prior_bias(prior: Sequence[float]) -> Array:
    """What to add to logits that weigh all classes alike."""
    return np.asarray(np.log(np.array(prior) * len(prior)))


def novelty_limit(distances: Array) -> float:
    return float(_NOVELTY_MARGIN * np.quantile(distances, _ORDINARY_SHARE, method="higher"))


def softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def fit_scale(logits: Array, truth: Array) -> float:
    """The inverse temperature with the least balanced log loss.

    As in Platt's method, two imagined misses keep it finite where every row is right. The classes share them: one
    each would hold many small classes several points under their true accuracy.
    """
    count, doubt = logits.shape[1], 2 / logits.shape[1] / (np.bincount(truth)[truth, None] + 2)
    targets = np.where(np.eye(count, dtype=bool)[truth], 1 - doubt, doubt / (count - 1))
    weights, low, high = balanced_weights(truth), -7.0, 7.0
    spread = max(float((logits - logits.mean(axis=1, keepdims=True)).std()), 1e-12)
    for _ in range(40):  # the loss is convex, so bisect on its slope
        middle = (low + high) / 2
        slope = weights @ ((softmax(np.exp(middle) / spread * logits) - targets) * logits).sum(axis=1)
        low, high = (low, middle) if slope > 0 else (middle, high)
    return float(np.exp(low) / spread)


def rows_needed(share: float) -> int:
    """The fewest rows of a class that can show that `share` of it is kept."""
    return int(np.ceil(share / (1 - share) - 1e-9))


def fit_ceiling(own_probabilities: Array, share: float) -> float:
    """A new item is as likely to take any rank among these rows, so it falls under the k-th with chance k / (n + 1)."""
    if not len(own_probabilities):
        return 0.0
    rank = (1 - share) * (len(own_probabilities) + 1) + 1e-9
    ordered = np.sort(own_probabilities)
    # With too few rows for even the first rank, go under the lowest in proportion.
    return float(_CEILING_MARGIN * (ordered[int(rank) - 1] if rank >= 1 else ordered[0] * rank))
