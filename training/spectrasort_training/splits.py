"""One division into training and test rows, as the papers make it. A group is never split."""

from typing import Literal

import numpy as np

from spectrasort.errors import InputError
from spectrasort.model.folds import class_counts
from spectrasort.spectra.spectra import Array
from spectrasort_training.rows import Rows

Method = Literal["random", "kennard-stone", "spxy"]
MAX_GROUPS = 5000  # Kennard–Stone holds the distance between every two


def split(rows: Rows, method: Method = "random", test_share: float = 0.25, seed: int = 0) -> Array:
    """Marks the test rows: about `test_share` of each class, and never a whole class.

    Kennard–Stone trains on the groups whose mean spectra lie furthest apart. SPXY adds the distance in
    `rows.order`, or else in class. Both leave the ordinary items to test on, so they flatter a model.
    """
    if not 0 < test_share < 1:
        raise InputError(f"A test share lies between 0 and 1, such as 0.25, and {test_share:g} does not.")
    groups = np.unique(rows.groups, return_inverse=True)[1]
    counts = class_counts(rows.truth, groups)
    if method == "random":
        ranking = np.random.default_rng(seed).permutation(len(counts))
    elif len(counts) > MAX_GROUPS:
        raise InputError(f"A {method} split takes up to {MAX_GROUPS} groups, not {len(counts)}. Use a random split.")
    else:
        distances = _distances(rows.values, groups)
        if method == "spxy":
            distances += _distances(rows.members if rows.order is None else rows.order[:, None], groups)
        ranking = kennard_stone(distances)

    totals, tested = counts.sum(axis=0), np.zeros(len(counts), bool)
    held = np.zeros(len(totals))
    for group in ranking[::-1]:
        after, own = held + counts[group], counts[group] > 0
        closer = counts[group] @ (held + counts[group] / 2 - test_share * totals) < 0
        if (closer or not held[own].all()) and (after < totals)[own].all():
            held, tested[group] = after, True
    if not tested.any():
        raise InputError("No group can be held out without taking a whole class. Measure more items or lots.")
    return tested[groups]


def kennard_stone(distances: Array) -> Array:
    """The two points furthest apart, then each time the one furthest from all those before it."""
    ranking, nearest = [int(distances.max(axis=1).argmax())], np.full(len(distances), np.inf)
    while len(ranking) < len(distances):
        nearest = np.minimum(nearest, distances[ranking[-1]])
        nearest[ranking[-1]] = -1
        ranking.append(int(nearest.argmax()))
    return np.array(ranking)


def _distances(values: Array, groups: Array) -> Array:
    """Between the groups' means, as a share of the largest."""
    from sklearn.metrics.pairwise import euclidean_distances

    sums = np.zeros((groups.max() + 1, values.shape[1]))
    np.add.at(sums, groups, values - values.mean(axis=0))
    distances = euclidean_distances(sums / np.bincount(groups)[:, None])
    return np.asarray(distances / (distances.max() or 1))
