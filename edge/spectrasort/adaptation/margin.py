"""Linear support vector machines on the old and the new material together, one for each view."""

from collections.abc import Sequence

import numpy as np

from spectrasort.adaptation.labelled import Labelled
from spectrasort.adaptation.network import Dense, with_shapes
from spectrasort.adaptation.view import View
from spectrasort.model.folds import deal_folds
from spectrasort.spectra.spectra import Array

_RIDGE, _DISPLACEMENT, _FAULTS = 0.3, 0.5, 3.0
_ROUNDS, _FOLDS = 6, 3
_FAR_WRONG = 1.5  # in margins: a row further over than this may be mislabelled, and counts for less and less
NEW_ROW_WEIGHT = 4.0


def fit_margins(views: Sequence[View], few: Labelled, stream: Array, moved: Array, old_weight: float) -> Dense:
    """Their mean score, from `with_shapes`. `moved` is a change of `with_shapes` that they are to be deaf to."""
    few, stream, layers = few.holding(with_shapes(few.values)), with_shapes(stream), []
    for view in views:
        new, change = few.holding(view(few.values)), moved @ view.matrix
        displacement = view.locate(few, stream)[1]
        penalty = _RIDGE * (view.floor + _FAULTS * view.faults + _DISPLACEMENT * np.outer(change, change))
        if old_weight < 1:  # the old rows no longer say where the classes lie, but still how items vary
            penalty = penalty + _RIDGE * view.within
        truth = np.concatenate([view.old.truth, new.truth])
        weights = np.concatenate([np.full(len(view.old), old_weight), np.full(len(new), NEW_ROW_WEIGHT)])
        values = np.vstack([view.old.values, new.values - displacement])
        layer = _machines(values, truth, weights, penalty, few.class_count)
        layers.append(Dense(layer.weight @ view.matrix.T, layer(-view.centre - displacement)))
    return _mean(layers)


def old_margins(views: Sequence[View]) -> tuple[Dense, Array]:
    """From the old rows alone. Also those rows' scores, each from machines that did not see its group."""
    old, layers = views[0].old, []
    folds, scores = deal_folds(old.truth, old.groups, _FOLDS, 0), np.zeros(old.members.shape)
    for view in views:
        penalty = _RIDGE * (view.floor + _FAULTS * view.faults)
        for own in (folds == fold for fold in range(folds.max() + 1)):
            rows = view.old[~own]
            layer = _machines(rows.values, rows.truth, np.ones(len(rows)), penalty, old.class_count)
            scores[own] += layer(view.old.values[own])
            layers.append(Dense(layer.weight @ view.matrix.T, layer(-view.centre)))
    return _mean(layers), scores / len(views)


def _mean(layers: Sequence[Dense]) -> Dense:
    return Dense(*(np.mean(part, axis=0) for part in zip(*layers, strict=True)))


def _machines(values: Array, truth: Array, weights: Array, penalty: Array, count: int) -> Dense:
    """Each class against the rest, with squared hinge loss, by Newton's method."""
    rows = np.column_stack([values, np.ones(len(values))])
    weights = weights / np.bincount(truth, weights)[truth] / len(np.unique(truth))
    penalty = np.pad(penalty, (0, 1)) + 1e-9 * np.eye(rows.shape[1])
    solutions = []
    for number in range(count if count > 2 else 1):
        signs, shortfall = np.where(truth == number, 1.0, -1.0), np.ones(len(rows))
        for _ in range(_ROUNDS):
            inside = shortfall > 0
            weighted = rows[inside].T * weights[inside] / (shortfall[inside] / _FAR_WRONG).clip(1) ** 4
            solution = np.linalg.solve(weighted @ rows[inside] + penalty, weighted @ signs[inside])
            if (shortfall := 1 - signs * (rows @ solution)).max() <= 0:
                break
        solutions.append(solution)
    table = np.array(solutions if count > 2 else [solution, -solution])
    return Dense(table[:, :-1], table[:, -1])
