"""The default method: the model on corrected spectra, blended with linear machines that have seen the new labels."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spectrasort.adaptation.correction import fit_correction
from spectrasort.adaptation.evidence import fit_bias
from spectrasort.adaptation.labelled import Labelled
from spectrasort.adaptation.margin import NEW_ROW_WEIGHT, fit_margins, old_margins
from spectrasort.adaptation.network import Correction, Dense, Network, with_shapes
from spectrasort.adaptation.view import View, reference
from spectrasort.model.metrics import balanced_weights
from spectrasort.model.thresholds import fit_scale, softmax
from spectrasort.spectra.spectra import Array

_MOST_STREAM_ROWS = 160  # their mean is then known far better than that of the labels
_MOST_RUN_ROWS = 64  # of the stream, through the graph for each fit
_DISCORD = 0.1  # the added disagreement, as a share of the logits' variance, that halves the trust in the model
_DRIFT = 1.0  # the doubt about a boundary that one label a class leaves, in the same terms
_LEAST_GAIN, _UNMOVED = 0.01, 0.15
_DOUBTED = 0.1
_OLD_SHARE = 0.05  # of the weight, where the labels lead


class Fit(NamedTuple):
    network: Network
    led: Callable[[], Network] | None
    """Fits another from the new labels nearly alone, for a material whose classes differ in another way."""
    likeness: Correction
    """From the new material to the old."""
    holds: bool
    """Whether the material is the old one, or the unchanged model decides it as `network` does."""


class Blend:
    """`error` is the model's own, on the material that it knows. Its correction is already applied to all rows."""

    def __init__(self, network: Network, error: float, old: Labelled, views: list[View], stream: Array) -> None:
        self._network, self._old, self._views, self._stream = network, old, views, stream[:_MOST_STREAM_ROWS]
        self._run = stream[:_MOST_RUN_ROWS]
        self._old_hidden = network.hidden(old.values)
        self._old_logits = _centred(network.finish(old.values, self._old_hidden))
        self._unchanged = network.logits(self._run)
        self._old_margins, scores = old_margins(views)
        self._scale = fit_scale(scores, old.truth)
        linear_error = balanced_weights(old.truth) @ (scores.argmax(axis=1) != old.truth)
        self._merit = np.clip((linear_error + 0.02) / (error + 0.02), 1, 3) ** 2

    def fit(self, given: Labelled) -> Fit:
        correction = fit_correction(reference(self._views), self._old, given, self._stream)
        if len(few := given[self._believed(given.holding(correction(given.values)))]) < len(given):
            correction = fit_correction(reference(self._views), self._old, few, self._stream)
        network, centre = replace(self._network, correction=correction), self._old.values.mean(axis=0)[None]
        corrected, stream = few.holding(correction(few.values)), correction(self._stream)
        moved = (with_shapes(correction.undo(centre)) - with_shapes(centre))[0]
        pooled = fit_margins(self._views, corrected, stream, moved, 1).times(self._scale)

        new = np.vstack([corrected.values, stream[: len(self._run)]])
        hidden = network.hidden(new)
        on_old, on_new = (_centred(pooled(with_shapes(rows))) for rows in (self._old.values, new))
        weight = self._merit * self._accord(on_old, on_new, network.finish(new, hidden))
        blend = self._joined(network.scaled(weight / (1 + weight)), pooled.times(1 / (1 + weight)), new, hidden)
        logits = blend.finish(new, hidden)
        bias = fit_bias(logits[: len(few)], few)

        # A few labels place a boundary only roughly. Where the old one lies within their doubt, it is the better guess.
        unchanged = np.vstack([self._network.logits(few.values), self._unchanged])
        drift = _centred(unchanged - logits - bias).mean(axis=0)
        doubt = _DRIFT * self._old_logits.var(axis=0).sum() * few.class_count / len(few)
        near = np.exp(-drift @ drift / (2 * doubt + 1e-12))
        trust = near * self._accord(on_old, on_new, unchanged)
        bias += trust * drift
        shares = softmax(logits + bias)
        regret = np.mean(shares.max(axis=1) - shares[np.arange(len(shares)), unchanged.argmax(axis=1)])
        same, same_shape = (self._movement(view, few) < _UNMOVED for view in (reference(self._views), self._views[-1]))
        holds = bool(same or (same_shape and near > 0.5) or (regret < _LEAST_GAIN and trust > 0.5))

        def led() -> Network:
            light = min(_OLD_SHARE * NEW_ROW_WEIGHT * len(few) / len(self._old), 0.99)
            linear = fit_margins(self._views, given.holding(correction(given.values)), stream, moved, light)
            return self._joined(network.scaled(0), linear.times(self._scale), new, hidden)

        return Fit(blend.shifted(bias), led, correction, holds)

    def _believed(self, few: Labelled) -> Array:
        """Marks all but the odd corrected row that the model and the old machines put far inside another class."""
        logits = (self._scale * self._old_margins(with_shapes(few.values)) + self._network.logits(few.values)) / 2
        own = softmax(logits + fit_bias(logits, few))[np.arange(len(few)), few.truth]
        doubted = np.argsort(own)[: min(int((own < _DOUBTED).sum()), (len(few) + 4) // 10)]
        return ~np.isin(np.arange(len(few)), doubted)

    def _movement(self, view: View, few: Labelled) -> float:
        """The squared displacement beyond what sampling explains, as a share of how items of one class vary."""
        moved = view.locate(few.holding(with_shapes(few.values)), with_shapes(self._stream))[1]
        sampling = 1 / (len(few) + len(self._stream)) + 1 / len(self._old)
        return float(moved @ np.linalg.solve(view.within + view.floor, moved) / view.dimensions - sampling)

    def _accord(self, linear_on_old: Array, linear_on_new: Array, logits: Array) -> float:
        """1 if the model follows the linear machines on the new rows as closely as on the old. It needs no label."""
        slopes = np.linalg.lstsq(linear_on_old - linear_on_old.mean(axis=0), self._old_logits, rcond=1e-6)[0]
        before = (self._old_logits - linear_on_old @ slopes).var(axis=0).sum()
        after = (_centred(logits) - linear_on_new @ slopes).var(axis=0).sum()
        return float(1 / (1 + max(after - before, 0) / (_DISCORD * self._old_logits.var(axis=0).sum() + 1e-12)))

    def _joined(self, network: Network, linear: Dense, new: Array, hidden: Array) -> Network:
        if network.shortcut:
            return replace(network, shortcut=network.shortcut.plus(linear))
        # With no shortcut in the graph, the head's last layer imitates the machines as well as it can.
        rows, wanted = np.vstack([self._old_hidden, hidden]), linear(with_shapes(np.vstack([self._old.values, new])))
        centre = rows.mean(axis=0)
        weight = np.linalg.lstsq(rows - centre, wanted, rcond=1e-2)[0].T
        last = network.head[-1].plus(Dense(weight, wanted.mean(axis=0) - weight @ centre))
        return replace(network, head=(*network.head[:-1], last))


def _centred(logits: Array) -> Array:
    return np.asarray(logits - logits.mean(axis=1, keepdims=True))
