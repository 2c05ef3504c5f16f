"""Novelty limits for the new material."""

from dataclasses import dataclass

import numpy as np

from spectrasort.adaptation.labelled import Labelled
from spectrasort.model.folds import deal_folds
from spectrasort.model.novelty import Ordinary
from spectrasort.model.thresholds import novelty_limit
from spectrasort.spectra.signal import Signal
from spectrasort.spectra.spectra import Array

_WIDEST = 2.0  # times the limit that the old material's tail suggests, so that strays in the stream cannot stretch it
_LEAST_TAIL, _MOST_TAIL = 2.5, 12.0


@dataclass(frozen=True)
class Limits:
    signal: Signal | None
    directions: int
    tail: float
    """The limit over the median distance. A few rows can show a median, but not a tail."""

    @staticmethod
    def like(old: Labelled, signal: Signal | None, directions: int) -> "Limits":
        first = deal_folds(old.truth, old.groups, 2, 0) == 0
        halves = [(old.values[own], old.values[~own]) for own in (first, ~first)]
        distances = np.concatenate([Ordinary.fit(a, signal, directions).measures(b)[:, 0] for a, b in halves])
        tail = novelty_limit(distances) / max(np.median(distances), 1e-12)
        return Limits(signal, directions, float(np.clip(tail, _LEAST_TAIL, _MOST_TAIL)))

    def fit(self, rows: Array) -> Ordinary:
        return Ordinary.fit(rows, self.signal, self.directions)

    def limit(self, distances: Array) -> float:
        """From those of held-out rows."""
        expected = self.tail * np.median(distances) * (1 + 1 / np.sqrt(len(distances)))
        return float(max(np.clip(novelty_limit(distances), expected, _WIDEST * expected), 1e-6))
