"""Held-out outputs for every row, and an honest score from them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from spectrasort.model.decision import Rule
from spectrasort.model.folds import class_counts, deal_folds
from spectrasort.model.metrics import balanced_weights
from spectrasort.model.thresholds import Calibration, Policy, softmax
from spectrasort.parallel import begun
from spectrasort.spectra.spectra import Array
from spectrasort.verdict import Decision
from spectrasort_training.graph import Graph
from spectrasort_training.rows import Rows

FOLDS, INNER_FOLDS = 5, 4
_MOST_CHECK_ROWS = 500
_LEAST_PROBABILITY = 2e-3  # so that one mislabelled row cannot decide a choice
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

    def probabilities(self, policy: Policy) -> Array:
        """Calibrated as in `decisions`."""
        probabilities = np.empty(self.logits.shape)
        for own in (self.folds == fold for fold in np.unique(self.folds)):
            probabilities[own] = self.calibration(policy, ~own).probabilities(self.logits[own])
        return probabilities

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


@contextmanager
def cross_validating(
    fit: Callable[[int, Rows], Graph], rows: Rows, tested: Array, seed: int, forks: int = 0
) -> Iterator[Callable[[Callable[[float], None]], HeldOut]]:
    """`fit` gets a fold's number and the other folds' rows. `tested` are the values that each row is scored on.

    Gives a function that waits for the folds, and tells its argument what share is done. `forks` start on them at once.
    """
    folds = deal_folds(rows.truth, rows.groups, FOLDS, seed)
    held_out = HeldOut(np.empty((len(rows), rows.class_count)), np.empty((len(rows), 5)), rows.truth, folds)

    def test(fold: int) -> tuple[Array, Array]:
        graph, values = fit(fold, rows[folds != fold]), tested[folds == fold]
        return graph.logits(values), graph.measures(values)

    def finish(progress: Callable[[float], None]) -> HeldOut:
        for fold, outputs in enumerate(results):
            held_out.logits[folds == fold], held_out.measures[folds == fold] = outputs
            progress((fold + 1) / (folds.max() + 1))
        return held_out

    with begun(test, range(folds.max() + 1), forks) as results:
        yield finish


def inner_folds(rows: Rows, seed: int) -> tuple[list[Array], Array]:
    """Marks the rows that each fold holds out, and those that any does. No fold takes the last rows of a class.

    Where that leaves fewer than two classes to test, there are no folds.
    """
    numbers, folds = deal_folds(rows.truth, rows.groups, INNER_FOLDS, seed), []
    for fold in range(numbers.max() + 1):
        last = ~np.isin(rows.truth, rows.truth[numbers != fold])
        folds.append((numbers == fold) & ~np.isin(rows.groups, rows.groups[last]))
    tested = np.any(folds, axis=0)
    if len(np.unique(rows.truth[tested])) < 2:
        return [], np.zeros(len(rows), bool)
    return [held_out for held_out in folds if held_out.any()], tested


def log_loss(logits: Array, truth: Array) -> float:
    """With every class weighing the same. It ranks settings more steadily than a count of errors does."""
    own = softmax(logits)[np.arange(len(truth)), truth]
    return float(-balanced_weights(truth) @ np.log(own + _LEAST_PROBABILITY))


def turns(truth: Array, seed: int) -> Array:
    """Each row's place in its class, after a shuffle."""
    shuffled, turn = np.random.default_rng(seed).permutation(len(truth)), np.empty(len(truth))
    for number in np.unique(truth):
        members = shuffled[truth[shuffled] == number]
        turn[members] = np.arange(len(members))
    return turn


def sample(truth: Array, most: int, seed: int) -> Array:
    """The numbers of up to `most` rows, drawn with the classes taking turns."""
    return np.sort(np.argsort(turns(truth, seed), kind="stable")[:most])


def check_rows(rows: Rows, share: float, seed: int) -> Array:
    """Marks whole groups, up to `share` of each class, to keep out of the final fit and check exports on."""
    counts = class_counts(rows.truth, rows.groups)
    room = counts.sum(axis=0) * min(share, _MOST_CHECK_ROWS / len(rows))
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
