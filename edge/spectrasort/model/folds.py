"""Dividing rows for validation. A group is never split."""

import numpy as np

from spectrasort.errors import InputError
from spectrasort.spectra.spectra import Array, Spectra


def group_numbers(spectra: Spectra) -> Array:
    """A number for each row's group. Groups that share an identical spectrum become one: a copy would leak."""
    if spectra.groups is None:
        groups = np.arange(len(spectra))
    elif (blank := spectra.groups == "").any():
        raise InputError(f"{spectra.source}: no group on {spectra.name_rows(blank)}. Give every row its item or lot.")
    else:
        groups = np.unique(spectra.groups, return_inverse=True)[1]
    first_seen: dict[int, int] = {}
    for row, values in enumerate(spectra.values):
        twin = first_seen.setdefault(hash(values.tobytes()), row)
        if groups[twin] != groups[row]:
            groups[groups == groups[row]] = groups[twin]
    # Numbered by first appearance, so that folds do not depend on how groups are spelt.
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def class_counts(classes: Array, groups: Array) -> Array:
    """Rows by group and class."""
    counts = np.zeros((groups.max() + 1, classes.max() + 1))
    np.add.at(counts, (groups, classes), 1)
    return counts


def deal_folds(classes: Array, groups: Array, count: int, seed: int) -> Array:
    """A fold number for each row, with each class spread as evenly as its groups allow."""
    groups = np.unique(groups, return_inverse=True)[1]
    counts = class_counts(classes, groups)
    shares = counts / counts.sum(axis=0).clip(1)
    count = min(count, len(shares))
    shuffled = np.random.default_rng(seed).permutation(len(shares))
    held, fold = np.zeros((count, shares.shape[1])), np.empty(len(shares), int)
    for group in shuffled[np.argsort(-shares[shuffled].max(axis=1), kind="stable")]:
        fold[group] = np.lexsort((held.sum(axis=1), (held @ shares[group]).round(12)))[0]
        held[fold[group]] += shares[group]
    return fold[groups]
