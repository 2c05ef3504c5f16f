"""Partial least squares regression, for every number of components in one pass."""

import numpy as np

from spectrasort.spectra.spectra import Array


def pls(centred: Array, targets: Array, most: int) -> tuple[Array, Array]:
    """Rotations and target loadings, one component a row, by Dayal and MacGregor's kernel algorithm.

    The coefficients with k components are `rotations[:k].T @ loadings[:k]`. Components beyond the rank are zero.
    """
    cross = centred.T @ (targets - targets.mean(axis=0))
    rotations, patterns = np.zeros((2, most, centred.shape[1]))
    loadings, least = np.zeros((most, targets.shape[1])), 1e-12 * np.linalg.norm(cross)
    for k in range(min(most, len(centred) - 1, centred.shape[1])):
        weight = cross @ np.linalg.eigh(cross.T @ cross)[1][:, -1]
        if (size := np.linalg.norm(weight)) <= least:
            break
        rotations[k] = (weight - patterns[:k] @ weight @ rotations[:k]) / size
        scores = centred @ rotations[k]
        energy = scores @ scores
        patterns[k], loadings[k] = scores @ centred / energy, rotations[k] @ cross / energy
        cross -= energy * np.outer(patterns[k], loadings[k])
    return rotations, loadings
