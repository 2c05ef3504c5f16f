"""Held-out outputs for every row, and an honest score from them."""

from dataclasses import dataclass, replace

import numpy as np

from spectrasort.model.decision import Rule
from spectrasort.model.folds import class_counts
from spectrasort.model.thresholds import Calibration, Policy
from spectrasort.spectra.spectra import Array
from spectrasort.verdict import Decision
from spectrasort_training.rows import Rows

_CHECK_SHARE, _MOST_CHECK_ROWS = 0.1, 500
_NOISY_ROWS = 3000


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What each row got from the fit that did not see its fold."""

    logits: Array
    measures: Array
    truth: Array
    folds: Array

    def calibration(self, policy: Policy, rows: Array | slice = slice(None)) -> Calibration:
        return Calibration.fit(self.logits[rows], self.measures[rows, 0], self.truth[rows], policy)

    def decisions(self, policy: Policy) -> list[Decision]:
        """Each fold is decided with a temperature and thresholds that were set on the other folds."""
        decided: dict[int, Decision] = {}
        for fold in np.unique(self.folds):
            own = self.folds == fold
            calibration = self.calibration(policy, ~own)
            novelty = np.maximum(self.measures[own, 0] / calibration.novelty_limit, self.measures[own, 1:].max(axis=1))
            rule = Rule(policy.classes, calibration.thresholds)
            made = rule.decide_all(calibration.probabilities(self.logits[own]), novelty)
            decided.update(zip(np.flatnonzero(own).tolist(), made, strict=True))
        return [decided[row] for row in range(len(self.truth))]


def check_rows(rows: Rows, seed: int) -> Array:
    """Marks whole groups, up to a tenth of each class, to keep out of the final fit and check exports on."""
    counts = class_counts(rows.truth, rows.groups)
    room = counts.sum(axis=0) * min(_CHECK_SHARE, _MOST_CHECK_ROWS / len(rows))
    chosen = []
    for group in np.random.default_rng(seed).permutation(len(counts)):
        if (counts[group] <= room).all():
            room -= counts[group]
            chosen.append(group)
    return np.isin(rows.groups, chosen or [(counts / counts.sum(axis=0)).max(axis=1).argmin()])


def with_noise(rows: Rows, noise: Array | None, seed: int, *, copies: bool) -> Rows:
    """The rows as a noisier instrument would give them; with `copies`, several times over."""
    if noise is None:
        return rows
    rows = rows[np.tile(np.arange(len(rows)), int(np.clip(_NOISY_ROWS // len(rows), 1, 8)) if copies else 1)]
    return replace(
        rows, values=rows.values + noise * np.random.default_rng([seed, copies]).normal(size=rows.values.shape)
    )
