"""From a graph's outputs to a decision. Files, the line, validation and export checks all decide here."""

from collections.abc import Sequence

import numpy as np

from spectrasort.model.manifest import Exposure, Manifest, Thresholds
from spectrasort.spectra.signal import Signal
from spectrasort.spectra.spectra import Array, complete
from spectrasort.verdict import Decision, Verdict

_DARK_SHARE = 0.2  # of the light of the dimmest training spectrum
_FLAT_SHARE = 0.01  # of the spread of the flattest training spectrum
_OK, _UNCERTAIN, _UNKNOWN = Verdict.OK, Verdict.UNCERTAIN, Verdict.UNKNOWN


class Rule:
    """Thresholds on probability and novelty."""

    def __init__(self, classes: Sequence[str], thresholds: Thresholds) -> None:
        self._classes, self._confidence = classes, thresholds.confidence
        self._ceilings = [(classes.index(name), guard.ceiling) for name, guard in thresholds.protect.items()]

    def decide(self, probabilities: list[float], novelty: float) -> Decision:
        probability = max(probabilities)
        best = probabilities.index(probability)
        if not 0 <= novelty <= 1:  # a NaN in the spectrum comes out as NaN or, from some runtimes, as -inf
            verdict = _UNKNOWN
        elif probability >= self._confidence:
            verdict = _OK
            for protected, ceiling in self._ceilings:
                if protected != best and probabilities[protected] >= ceiling:
                    verdict = _UNCERTAIN
        else:
            verdict = _UNCERTAIN
        return Decision(self._classes[best], probability, verdict, novelty)

    def decide_all(self, probabilities: Array, novelty: Array) -> list[Decision]:
        return list(map(self.decide, probabilities.tolist(), novelty.tolist()))


class Judge(Rule):
    """A model's rule, with its knowledge of spectra that say nothing about an item."""

    def __init__(self, manifest: Manifest) -> None:
        super().__init__(manifest.classes, manifest.thresholds)
        self._manifest = manifest

    def blind(self, verdict: Verdict, novelty: float = float("nan")) -> Decision:
        """With no usable light, all that is known is the line's class shares."""
        share = max(prior := self._manifest.prior)
        return Decision(self._classes[prior.index(share)], share, verdict, novelty)

    def explain(self, unknown: Decision, spectrum: Array) -> Decision:
        """Say why, if a spectrum is unknown because of its light. The graph's novelty is over 1 for all of these."""
        if not np.isfinite(spectrum).all() or not np.isfinite([unknown.novelty, unknown.probability]).all():
            return self.blind(_UNKNOWN)
        exposure, signal, spectrum = self._manifest.exposure, self._manifest.signal, spectrum.astype(float)
        if signal is Signal.ABSORBANCE:
            dark = spectrum.mean() > exposure.highest_mean - np.log10(_DARK_SHARE)
        else:
            dark = signal is not None and 0 < exposure.lowest_mean > spectrum.mean() / _DARK_SHARE
        if dark:
            return self.blind(Verdict.DARK, unknown.novelty)
        flat = spectrum.std() < _FLAT_SHARE * exposure.least_spread
        return self.blind(_UNKNOWN, unknown.novelty) if flat else unknown


def plateaus(rows: Array) -> Array:
    """How many values of each row equal its highest or its lowest. A detector at full scale leaves many."""
    highest, lowest = rows.max(axis=-1, keepdims=True), rows.min(axis=-1, keepdims=True)
    return np.where((highest > lowest)[..., 0], np.maximum((rows == highest).sum(-1), (rows == lowest).sum(-1)), 0)


def clipping_length(usual_plateau: float, bands: int) -> int:
    """The shortest plateau that means clipping, where rounding or padding leaves `usual_plateau` equal values."""
    return int(max(2 * usual_plateau + 2, 0.02 * bands))


def faults(rows: Array, usual_plateau: float) -> dict[str, Array]:
    """Marks, for each reason, the rows that must not be learnt from."""
    return {
        "missing or infinite values": ~complete(rows),
        "a flat spectrum": rows.min(axis=1) == rows.max(axis=1),
        "a saturated spectrum": plateaus(rows) >= max(clipping_length(usual_plateau, rows.shape[1]), 8),
    }


def measure_noise(rows: Array) -> float:
    """Standard deviation of white noise, from fourth differences, which a smooth spectrum hardly has."""
    order, gain = (4, 70) if rows.shape[-1] > 4 else (2, 6)
    return float(np.median(np.abs(np.diff(rows, order))) / 0.6745 / np.sqrt(gain))


def measure_exposure(rows: Array, added_noise: float) -> Exposure:
    means = rows.mean(axis=1)
    return Exposure(
        lowest_mean=means.min(),
        highest_mean=means.max(),
        least_spread=rows.std(axis=1).min(),
        longest_plateau=plateaus(rows).max(),
        noise=max(measure_noise(rows), added_noise),
    )
