"""Finding spectra that are copies of each other, even after one was saved with fewer digits."""

from collections.abc import Iterator

import numpy as np

from spectrasort.spectra.spectra import Array

_CLOSER = 0.1  # of the usual distance between neighbours: two measurements differ by more, through their noise
_MOST_NEAR_COPIES = 4
_DIRECTIONS, _BLOCK = 64, 256


def originals(rows: Array, among: Array) -> Array:
    """For each of `rows`, the number of the row in `among` that it is a copy of, or -1."""
    found, finite = np.full(len(rows), -1), np.flatnonzero(np.isfinite(rows).all(axis=1))
    for block, close in _close(rows[finite], among):
        found[finite[block]] = np.where(close.any(axis=1), close.argmax(axis=1), -1)
    return found


def repeats(rows: Array) -> Array:
    """For each row, the first that it is a copy of, or itself.

    Many near copies of one row are no copies but a class with little variation, such as the empty beam.
    """
    first, own = originals(rows, rows), np.arange(len(rows))
    crowd = np.flatnonzero(np.bincount(first)[first] > _MOST_NEAR_COPIES)
    distinct = crowd[(rows[crowd] != rows[first[crowd]]).any(axis=1)]
    first[distinct] = own[distinct]
    return first


def _close(rows: Array, among: Array) -> Iterator[tuple[slice, Array]]:
    # A random projection keeps distances to within about a tenth, and makes the work independent of the bands.
    directions, centre = np.random.default_rng(0).normal(size=(among.shape[1], _DIRECTIONS)), np.median(among, axis=0)
    known, distinct = (among - centre) @ directions, np.unique(among, axis=0, return_index=True)[1]
    reach = (1e-6 * np.median(np.abs(among))) ** 2 * directions.size  # float32 rounding
    if len(distinct) > 3:
        # The second neighbour, since in a table that was pasted in twice every first neighbour is a copy.
        sample = known[distinct[:: 1 + len(distinct) // _BLOCK]]
        reach = max(reach, _CLOSER**2 * np.median(np.partition(_squared(sample, known[distinct]), 2)[:, 2]))
    for start in range(0, len(rows), _BLOCK):
        block = slice(start, start + _BLOCK)
        yield block, _squared((rows[block] - centre) @ directions, known) <= reach


def _squared(some: Array, others: Array) -> Array:
    return np.asarray((some**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * some @ others.T)
