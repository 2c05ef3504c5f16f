"""What a few labels say about logits, when any one of the labels may be wrong."""

import numpy as np

from spectrasort.adaptation.labelled import Labelled
from spectrasort.model.metrics import balanced_weights
from spectrasort.model.thresholds import softmax
from spectrasort.spectra.spectra import Array

_WRONG_LABELS = 0.03
_BIAS_PRECISION = 0.5
_LOG_SCALES = np.linspace(-5, 2, 57)
_USUAL_LOG_SCALE, _LOG_SCALE_SPREAD = -0.1, 0.35


def log_likelihood(logits: Array, truth: Array) -> float:
    return float(_log_likelihoods(logits, truth))


def support(logits: Array, truth: Array) -> float:
    """How much likelier the labels are under these logits than under guessing, as a logarithm."""
    return float(np.logaddexp.reduce(_by_scale(logits, truth))) - log_likelihood(0 * logits, truth)


def likely_scale(logits: Array, truth: Array) -> float:
    """The inverse temperature. The logits were about right on the old material, and few labels cannot overrule that."""
    return float(np.exp(softmax(_by_scale(logits, truth)) @ _LOG_SCALES))


def fit_bias(logits: Array, few: Labelled) -> Array:
    """Rows near a boundary place it better than class means do. With a class missing, they would only push it away."""
    bias, weights = np.zeros(few.class_count), len(few) * balanced_weights(few.truth)
    for _ in range(15 if few.counts.all() else 0):
        shares = softmax(logits + bias)
        own = (shares * few.members).sum(axis=1)
        believed = weights * (1 - _WRONG_LABELS) * own / _with_slips(own, few.class_count)
        slope = believed @ (shares - few.members) + _BIAS_PRECISION * bias
        bias -= slope / (2 * believed @ (shares * (1 - shares)) + _BIAS_PRECISION)
    return bias


def _by_scale(logits: Array, truth: Array) -> Array:
    """The log of likelihood times prior. The prior's tails are heavy, so that logits which fail are flattened."""
    prior = -2 * np.log1p(((_LOG_SCALES - _USUAL_LOG_SCALE) / _LOG_SCALE_SPREAD) ** 2 / 3)
    likelihoods = _log_likelihoods(np.exp(_LOG_SCALES)[:, None, None] * logits, truth)
    return np.asarray(likelihoods + prior - np.logaddexp.reduce(prior))


def _log_likelihoods(logits: Array, truth: Array) -> Array:
    own = softmax(logits)[..., np.arange(len(truth)), truth]
    return np.asarray(np.log(_with_slips(own, logits.shape[-1])) @ balanced_weights(truth) * len(truth))


def _with_slips(own: Array, class_count: int) -> Array:
    return (1 - _WRONG_LABELS) * own + _WRONG_LABELS / class_count
