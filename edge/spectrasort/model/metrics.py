"""Scores of decisions against labels, with intervals that count a group as one piece of evidence."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from spectrasort.errors import InputError, some
from spectrasort.model.manifest import ClassScores, Scores, Share
from spectrasort.spectra.spectra import Array, Spectra
from spectrasort.text import find
from spectrasort.verdict import Decision, Verdict

_Z = 1.959964


def class_numbers(spectra: Spectra, classes: Sequence[str]) -> Array:
    """Each row's label as an index into `classes`."""
    labels = spectra.require_labels()
    names = {label: find(label, classes) for label in set(labels)}
    if strangers := sorted(label for label, name in names.items() if name is None):
        raise InputError(f"{spectra.source} has labels {some(strangers)}, but the model's classes are {some(classes)}.")
    numbers = {label: classes.index(name) for label, name in names.items()}
    return np.array([numbers[label] for label in labels])


def balanced_weights(truth: Array) -> Array:
    """Row weights that sum to 1 and give each class present the same total."""
    counts = np.bincount(truth)
    return np.asarray(1 / counts[truth] / np.count_nonzero(counts))


def share(hits: Array, groups: Array, weights: Array | None = None) -> Share:
    """A weighted share with Wilson's interval, on as many rows as the spread between groups is worth."""
    weights = np.full(len(hits), 1 / len(hits)) if weights is None else weights
    groups = np.unique(groups, return_inverse=True)[1]
    value, count = float(np.clip(weights @ hits, 0, 1)), int(groups.max()) + 1
    variance = (np.bincount(groups, weights * (hits - value)) ** 2).sum() * count / max(count - 1, 1)
    # Few misses say little of how alike a group's rows are, so half an imagined one takes each group as one row.
    most, doubt = 1 / (weights**2).sum(), (weights**2).sum() / 2
    rows = min((value * (1 - value) + doubt) / (variance + doubt * (np.bincount(groups, weights) ** 2).sum()), most)
    z = _Z + (_Z**3 + _Z) / (4 * max(count - 1, 1))  # Student's t, to first order
    centre, half = value + z * z / (2 * rows), z * np.sqrt(value * (1 - value) / rows + (z / (2 * rows)) ** 2)
    low, high = np.clip(np.array([centre - half, centre + half]) / (1 + z * z / rows), 0, 1)
    return Share(value=value, low=min(low, value), high=max(high, value))


def score(
    classes: Sequence[str], truth: Array, groups: Array, decisions: Sequence[Decision], protected: Iterable[str] = ()
) -> Scores:
    number = {name: index for index, name in enumerate(classes)}
    predicted = np.array([number[decision.label] for decision in decisions])
    ok = np.array([decision.verdict is Verdict.OK for decision in decisions])
    right = predicted == truth
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (truth, predicted), 1)
    hits, actual, called = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    chance = actual @ called / len(truth) ** 2
    members = {name: truth == number[name] for name in protected}
    return Scores(
        rows=len(truth),
        groups=len(np.unique(groups)),
        accuracy=share(right, groups),
        balanced_accuracy=share(right, groups, balanced_weights(truth)),
        kappa=(right.mean() - chance) / (1 - chance) if chance < 1 else 0,
        classes={
            name: ClassScores(
                rows=rows, precision=hit / max(n, 1), recall=hit / max(rows, 1), f1=2 * hit / max(rows + n, 1)
            )
            for name, hit, rows, n in zip(classes, hits, actual, called, strict=True)
        },
        confusion=confusion.tolist(),
        verdicts=dict(Counter(str(decision.verdict) for decision in decisions).most_common()),
        ok_accuracy=share(right[ok], groups[ok]) if ok.any() else None,
        ok_probability=np.array([decision.probability for decision in decisions])[ok].mean() if ok.any() else None,
        losses={name: share((ok & ~right)[rows], groups[rows]) for name, rows in members.items() if rows.any()},
    )


def percentiles(values: Sequence[float] | Array) -> dict[str, float | None]:
    points = {"p50": 50, "p99": 99, "p999": 99.9, "max": 100}
    return {
        name: round(float(np.percentile(values, point)), 1) if len(values) else None for name, point in points.items()
    }
