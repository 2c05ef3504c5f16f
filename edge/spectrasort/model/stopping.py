"""Deciding on fewer scans, where the rest would hardly change the decision.

The margin is the log-odds of the likeliest class against the next. If the probabilities are calibrated and the margin
is Gaussian, it has variance s² and mean s²/2, and the error is Φ(-s/2): so the held-out error gives s. Fewer scans
add Gaussian noise to the margin, whose size is measured by putting the detector's noise through the graph. Those two
numbers say what each threshold would cost, without trusting the margins of rows that the model was fitted on.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from spectrasort.model.decision import Rule
from spectrasort.model.engines import Engine
from spectrasort.model.file import Model
from spectrasort.spectra.spectra import Array
from spectrasort.verdict import Decision, Verdict

_ROWS, _DRAWS = 400, 40_000
_SPENT = 0.5  # of the allowance; the rest is for margins that are not quite Gaussian
_TINY = 1e-30


class _Stage(NamedTuple):
    least_margin: float
    power: float
    """Takes the extra noise out of the probabilities."""
    most_novelty: float


class EarlyStop:
    """`noise` is one scan's standard deviation on the model's grid. `give_up` is accuracy, such as 0.005."""

    def __init__(self, model: Model, engine: Engine, noise: Array, scans: int, give_up: float) -> None:
        manifest, random = model.manifest, np.random.default_rng(0)
        self._manifest, self._prior = manifest, np.array(manifest.prior)
        self._rule = Rule(manifest.classes, manifest.thresholds)
        rows = random.permutation(model.arrays("spectra")["values"])[:_ROWS]
        exact = np.log(engine.outputs(rows)[0] + _TINY)
        second, best = np.argsort(exact)[:, -2:].T
        each = np.arange(len(rows))
        margins = exact[each, best] - exact[each, second]
        close = margins <= np.quantile(margins, 0.25)  # a network is less moved by noise where it is sure
        separation = -2 * NormalDist().inv_cdf(float(np.clip(1 - manifest.validation.accuracy.value, 0.005, 0.45)))
        extra = np.sqrt(1 / np.arange(1, scans) - 1 / scans)  # beyond the noise of all the scans
        outputs = [engine.outputs(rows + share * noise * random.normal(size=rows.shape)) for share in extra]
        moves = [np.log((p[each, best] + _TINY) / (p[each, second] + _TINY)) - margins for p, _ in outputs]
        spread = float(np.sqrt(np.mean([(move[close] / share) ** 2 for move, share in zip(moves, extra, strict=True)])))
        sigmas = _sigmas_needed(separation, spread, scans, _SPENT * give_up)
        slack = 4 * float(np.sqrt(np.mean(noise**2) / rows.shape[1]))  # what noise can do to a spectrum's mean
        self._brightness = manifest.exposure.lowest_mean - slack, manifest.exposure.highest_mean + slack
        self._stages = [
            _Stage(
                sigmas * spread * share,
                separation**2 / (separation**2 + (spread * share) ** 2),
                max(1, float(np.quantile(novelty, 0.99))),
            )
            for share, (_, novelty) in zip(extra, outputs, strict=True)
        ]

    def decide(self, scans: int, spectrum: Array, probabilities: Array, novelty: float) -> Decision | None:
        """An `ok` decision from the graph's outputs for the mean of fewer than all the scans, or `None` to go on."""
        stage, (dimmest, brightest) = self._stages[scans - 1], self._brightness
        second, best = np.log(np.sort(probabilities)[-2:] + _TINY)
        # Noise swamps the graph's own check of brightness, so that is made here.
        if not (best - second >= stage.least_margin and dimmest <= spectrum.mean() <= brightest):
            return None
        tempered = self._prior * (probabilities / self._prior) ** stage.power
        decision = self._rule.decide((tempered / tempered.sum()).tolist(), novelty / stage.most_novelty)
        # Protection was set on all the scans, so only they may give an item a class that is not the protected one.
        return (
            decision
            if decision.verdict is Verdict.OK and {*self._manifest.thresholds.protect} <= {decision.label}
            else None
        )


def _sigmas_needed(separation: float, spread: float, scans: int, allowance: float) -> float:
    """How many standard deviations of its own noise a margin must reach, for stopping to cost at most `allowance`."""
    random, counts = np.random.default_rng(0), np.arange(1, scans + 1)
    final = random.normal(separation**2 / 2, separation, (_DRAWS, 1))
    means = random.normal(0, spread, (_DRAWS, scans)).cumsum(axis=1) / counts
    margins, deviations = final + means - means[:, -1:], spread * np.sqrt(1 / counts - 1 / scans)
    cost = np.abs(np.tanh(final[:, 0] / 2))  # how much likelier the full decision is to be right than its opposite
    low, high = 0.0, 8.0
    for _ in range(12):
        middle = (low + high) / 2
        stopped = margins[np.arange(_DRAWS), (np.abs(margins) >= middle * deviations).argmax(axis=1)]
        low, high = (middle, high) if (cost * (stopped * final[:, 0] < 0)).mean() > allowance else (low, middle)
    return high
