"""Making the new spectra look like the old ones."""

import numpy as np

from spectrasort.adaptation.labelled import Labelled
from spectrasort.adaptation.network import Correction, with_shapes
from spectrasort.adaptation.view import View
from spectrasort.spectra.spectra import Array

_PLAIN_SCALE, _MOST_COMPARED = 1.25, 80
_WIDEST_GAINS = 20  # the highest over the lowest: beyond it, a mean is near zero somewhere and the ratio means nothing


def fit_correction(view: View, old: Labelled, few: Labelled, stream: Array) -> Correction:
    """The stream's class shares are estimated, not assumed."""
    new = np.vstack([few.values, stream])
    shares = view.locate(few.holding(with_shapes(few.values)), with_shapes(stream))[0]
    return matching(view, old, new[:_MOST_COMPARED], new.mean(axis=0), shares @ old.class_means())


def matching(view: View, old: Labelled, new: Array, centre: Array, wanted: Array) -> Correction:
    """Takes `centre` to `wanted` by an offset or by a gain, whichever makes the rows vary more as the old ones do."""
    gains = [np.ones(len(centre))]
    if not 1 / _PLAIN_SCALE < (scale := wanted.std() / centre.std()) < _PLAIN_SCALE:
        gains.append(scale * gains[0])
    with np.errstate(all="ignore"):
        ratio = wanted / centre
    if np.isfinite(ratio).all() and 0 < ratio.min() > ratio.max() / _WIDEST_GAINS:
        gains.append(ratio)
    whitening = view.matrix[: len(centre)] @ np.linalg.inv(np.linalg.cholesky(view.within + view.floor)).T
    usual_size = np.median(((old.values - old.values.mean(axis=0)) ** 2).sum(axis=1)) + 1e-30

    def misfit(gain: Array) -> float:
        """Fine detail counts against a gain, whatever its size; and so does a size that is not the old rows'."""
        rows = (new - centre) * gain
        detail = np.median(((rows @ whitening) ** 2).sum(axis=1)) / np.exp(2 * np.log(gain).mean())
        size = np.median((rows**2).sum(axis=1)) / usual_size
        return float(np.log(detail + 1e-30) + abs(np.log(size + 1e-30)) / 4)

    gain = min(gains, key=misfit)
    return Correction(gain, wanted - gain * centre)
