"""Fitting each way of adapting, and testing it on labelled rows that the fit did not see."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from spectrasort.adaptation.blend import Blend, Fit
from spectrasort.adaptation.correction import fit_correction
from spectrasort.adaptation.evidence import likely_scale, log_likelihood
from spectrasort.adaptation.labelled import Labelled
from spectrasort.adaptation.limits import Limits
from spectrasort.adaptation.material import Material
from spectrasort.adaptation.network import Correction, Network
from spectrasort.adaptation.outcome import Method
from spectrasort.adaptation.published import fine_tune
from spectrasort.adaptation.view import reference
from spectrasort.model.folds import deal_folds
from spectrasort.model.manifest import Manifest
from spectrasort.model.novelty import Ordinary
from spectrasort.spectra.spectra import Array

FOLDS = 5
CLEARLY = 4.0  # a difference in log likelihood: odds of about 50 to 1
_MOST_OLD, _MOST_FITTED_STREAM, _MOST_COMPARED_STREAM = 350, 200, 64


@dataclass(frozen=True, eq=False)
class Tested:
    """A network and novelty model fitted to all labelled rows, and what each row got from the fit without its fold."""

    network: Network
    ordinary: Ordinary
    logits: Array
    novelty: Array


class Trial:
    def __init__(self, network: Network, manifest: Manifest, material: Material, method: Method) -> None:
        self._network, self._material, old = network, material, material.old
        error = 1 - manifest.validation.balanced_accuracy.value
        self._blend = Blend(network, error, old, material.views, material.stream) if method is Method.AUTO else None
        directions = manifest.variants["onnx-float"].slots["novelty.directions"].shape[0]
        self._limits, few = Limits.like(old, manifest.signal, directions), material.few
        folds = deal_folds(few.truth, few.groups, FOLDS, 0)
        self._folds = [folds == fold for fold in range(folds.max() + 1)]
        self._fits, self.fit = [self._fit(few[~own]) for own in self._folds], self._fit(few)

    def adapted(self) -> Tested:
        truth, fits = self._material.few.truth, [*self._fits, self.fit]
        networks = [fit.network for fit in fits]
        raw = self._held_out(networks)
        to_beat = log_likelihood(raw, truth) + CLEARLY
        if to_beat < 0 and (led := [fit.led() for fit in fits if fit.led]):
            other = self._held_out(led)
            networks, raw = (led, other) if log_likelihood(other, truth) > to_beat else (networks, raw)
        logits = raw.copy()
        for own in self._folds:
            logits[own] *= likely_scale(raw[~own], truth[~own])
        ordinary, novelty = self._novelty([network.correction for network in networks], False)
        return Tested(networks[-1].scaled(likely_scale(raw, truth)), ordinary, logits, novelty)

    def with_new_limits(self) -> Tested:
        """The classifier is as it was, so the old material stays ordinary too."""
        ordinary, novelty = self._novelty([self._network.correction] * (len(self._fits) + 1), True)
        return Tested(self._network, ordinary, self._network.logits(self._material.few.values), novelty)

    def _fit(self, few: Labelled) -> Fit:
        if self._blend:
            return self._blend.fit(few)
        old, views = self._material.old, self._material.views
        likeness = fit_correction(reference(views), old, few, self._material.stream)
        tuned = fine_tune(self._network, few, old.holding(likeness.undo(old.values)))
        rows = np.vstack([few.values, self._material.stream[:_MOST_COMPARED_STREAM]])
        alike = np.array_equal(tuned.logits(rows).argmax(axis=1), self._network.logits(rows).argmax(axis=1))
        return Fit(tuned, None, likeness, alike)

    def _held_out(self, networks: list[Network]) -> Array:
        few = self._material.few
        logits = np.empty((len(few), few.class_count))
        for own, network in zip(self._folds, networks[:-1], strict=True):
            logits[own] = network.logits(few.values[own])
        return logits

    def _novelty(self, corrections: list[Correction], keep_old: bool) -> tuple[Ordinary, Array]:
        """Old rows, made to look new, show how items vary. Part of the stream is held out to set the limit."""
        old, few, stream = self._material.old.sample(_MOST_OLD).values, self._material.few.values, self._material.stream
        fitted, spare = np.split(stream, [min(len(stream) // 2, _MOST_FITTED_STREAM)])
        measures, models = np.empty((len(few), 5)), []
        everything = np.zeros(len(few), bool)
        for own, fit, correct in zip([*self._folds, everything], [*self._fits, self.fit], corrections, strict=True):
            rows = correct(np.vstack([fit.likeness.undo(old), few[~own], fitted, *[old] * keep_old]))
            models.append(self._limits.fit(rows))
            del rows  # this is the peak of adapting's memory
            measures[own] = models[-1].measures(correct(few[own]))
        distances, others = measures[:, 0].copy(), models[-1].measures(corrections[-1](spare))[:, 0]
        for own in self._folds:
            measures[own, 0] /= self._limits.limit(np.concatenate([distances[~own], others]))
        limit = self._limits.limit(np.concatenate([distances, others]))
        if keep_old:
            limit = max(limit, self._limits.limit(models[-1].measures(old)[:, 0]))
        return models[-1].limited(limit), measures.max(axis=1)


def uncorrected(network: Network) -> Network:
    ones = np.ones_like(network.correction.gain)
    return replace(network, correction=Correction(ones, 0 * ones))
