"""The few strongest directions in which rows vary, without forming a matrix of bands by bands."""

import numpy as np

from spectrasort.spectra.spectra import Array

_SPARE = 12  # directions beyond those wanted, which soak up the error of the sketch


def leading_axes(centred: Array, count: int) -> tuple[Array, Array]:
    """Up to `count` variances, largest first, and their directions, one a row. A seeded randomised SVD."""
    sketch = np.random.default_rng(0).normal(size=(len(centred), min(count + _SPARE, *centred.shape)))
    basis = np.linalg.qr(centred.T @ sketch)[0]
    basis = np.linalg.qr(centred.T @ np.linalg.qr(centred @ basis)[0])[0]
    scores = centred @ basis
    variances, turn = np.linalg.eigh(scores.T @ scores / len(centred))
    return variances[::-1][:count].clip(0), (basis @ turn[:, ::-1][:, :count]).T
