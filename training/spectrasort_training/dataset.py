"""Checking that a table can be learnt from."""

import re
from contextlib import suppress

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from spectrasort.errors import InputError, some
from spectrasort.model.copies import repeats
from spectrasort.model.decision import faults, plateaus
from spectrasort.model.folds import class_counts, group_numbers
from spectrasort.spectra.spectra import Array, Spectra
from spectrasort.text import find
from spectrasort_training.rows import Rows

MAX_CLASSES = 200


def labelled_rows(spectra: Spectra, order: str | None = None) -> tuple[tuple[str, ...], Rows]:
    """The classes in sorted order, and the rows on an ascending axis. `order` names a numeric column."""
    source, ascending = spectra.source, np.argsort(spectra.wavelengths)
    names, truth = np.unique(spectra.require_labels(), return_inverse=True)
    if len(names) < 2:
        raise InputError(f'{source} has only one class, "{names[0]}". A sorter needs labelled spectra of at least two.')
    if len(names) > MAX_CLASSES:
        raise InputError(f"{source} has {len(names)} different labels, and the limit is {MAX_CLASSES} classes.")
    values = spectra.values.take(ascending, axis=1)
    for fault, rows in faults(values, np.quantile(plateaus(values), 0.75)).items():
        if rows.any():
            raise InputError(f"{source}: {fault} on {spectra.name_rows(rows)}. Measure again, or remove the rows.")
    groups = _with_copies_joined(group_numbers(spectra), values)
    if lonely := names[np.count_nonzero(class_counts(truth, groups), axis=0) < 2].tolist():
        unit = "group" if spectra.groups is not None else "distinct spectrum"
        raise InputError(
            f"{source}: class {some(lonely)} has only one {unit}, so nothing could test it. "
            "Measure at least two items or lots of each class, and check the label's spelling."
        )
    series = None if order is None else series_of(spectra, order)
    return tuple(names), Rows(values, spectra.wavelengths[ascending], truth, groups, len(names), series)


def series_of(spectra: Spectra, column: str) -> Array:
    named = {"label": spectra.labels, "group": spectra.groups} | spectra.metadata
    columns = {name: cells for name, cells in named.items() if cells is not None}
    if (name := find(column, columns)) is None:
        raise InputError(f'--order names "{column}", but the columns of {spectra.source} are {some(list(columns))}.')
    numbers = np.full(len(spectra), np.nan)
    for row, cell in enumerate(columns[name]):
        with suppress(ValueError):
            numbers[row] = float(re.sub(r",(?!\d{3}$)", ".", str(cell)))  # 1,5 is clear, and 1,500 is not
    if (wrong := ~np.isfinite(numbers)).any():
        raise InputError(f'{spectra.source}: "{name}" is not a number on {spectra.name_rows(wrong)}. Correct it.')
    return numbers


def _with_copies_joined(groups: Array, values: Array) -> Array:
    """A copy that was saved with fewer digits would leak as an exact one does."""
    count = groups.max() + 1
    links = coo_array((np.ones(len(groups)), (groups, groups[repeats(values)])), (count, count))
    return np.asarray(connected_components(links, directed=False)[1][groups], int)
