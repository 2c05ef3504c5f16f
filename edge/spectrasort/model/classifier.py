"""Raw counts to a decision, one item at a time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from spectrasort.errors import InputError
from spectrasort.model.decision import Judge, clipping_length
from spectrasort.model.file import Model
from spectrasort.model.stopping import EarlyStop
from spectrasort.spectra.calibration import calibrator
from spectrasort.spectra.signal import Signal, Unit
from spectrasort.spectra.spectra import Array
from spectrasort.verdict import Decision, Verdict

_UNKNOWN = Verdict.UNKNOWN


def require_signal(model: Model) -> Signal:
    if model.manifest.signal is None:
        raise InputError(
            f"{model.source} does not say which signal it was trained on, so raw counts cannot be turned into it. "
            f"State it with `spectrasort export {model.source} --signal {'|'.join(Signal)}`."
        )
    return model.manifest.signal


class Classifier:
    """A model joined to one instrument and its references. Use each from one thread at a time.

    `wavelengths`, `dark` and `white` have one value a pixel. Counts at `full_scale` are saturated; without it,
    a run of equal peaks is. `providers` are ONNX Runtime execution providers, for a Jetson.
    """

    def __init__(
        self,
        model: Model,
        wavelengths: ArrayLike,
        *,
        dark: ArrayLike | None = None,
        white: ArrayLike | None = None,
        full_scale: float | None = None,
        unit: Unit = Unit.NM,
        variant: str | None = None,
        providers: Sequence[str] = (),
    ) -> None:
        signal, axis = require_signal(model), np.asarray(wavelengths, float)
        self._shape = axis.shape
        resampler = model.resampler(axis, unit, "The instrument")
        self.variant = variant or (model.fastest_variant(providers) if providers else model.manifest.default_variant)
        self._engine = engine = model.engine(self.variant, providers)
        self._calibrate = calibrator(
            signal,
            model.manifest.percent,
            resampler,
            np.zeros(axis.shape) if dark is None else self._pixels(dark, "dark"),
            None if white is None else self._pixels(white, "white"),
            engine.spectrum,
        )
        used = np.concatenate([resampler.left, resampler.right])
        self._used, self._full_scale = slice(used.min(), used.max() + 1), full_scale
        self._clipping_length = clipping_length(1, used.max() - used.min())
        self._judge = Judge(model.manifest)
        self.blind = self._judge.blind
        self._run, self._probabilities, self._novelty = engine.run, engine.probabilities, engine.novelty

    @property
    def spectrum(self) -> Array:
        """What the model saw of the latest item, on its own grid. The next call overwrites it."""
        return self._engine.spectrum

    def classify(self, counts: ArrayLike) -> Decision:
        if type(counts) is not np.ndarray or counts.shape != self._shape:
            counts = self._pixels(counts, "counts")
        self._calibrate(counts)
        self._run()
        decision = self._judge.decide(self._probabilities.tolist(), self._novelty.item())
        if self.saturated(counts):
            return self.blind(Verdict.SATURATED, decision.novelty)
        return self._judge.explain(decision, self.spectrum) if decision.verdict is _UNKNOWN else decision

    def classify_early(self, counts: Array, scans: int, stop: EarlyStop) -> Decision | None:
        """From the mean of fewer than all the scans. `None` if more are needed."""
        self._calibrate(counts)
        self._run()
        return stop.decide(scans, self.spectrum, self._probabilities, self._novelty.item())

    def saturated(self, counts: Array) -> bool:
        """Whether the detector clipped anywhere in the model's range."""
        used = counts[self._used]
        first = used.argmax()  # several times quicker than `max`
        peak = used.item(first)
        if self._full_scale is not None:
            return bool(peak >= self._full_scale)
        if first + 1 == len(used) or used.item(first + 1) != peak:
            return False
        return bool(self._clipping_length <= np.count_nonzero(used == peak) < len(used))

    def _pixels(self, values: ArrayLike, name: str) -> Array:
        array = np.asarray(values, float)
        if array.shape != self._shape:
            raise InputError(f"The {name} has shape {array.shape}, but the instrument has {self._shape[0]} pixels.")
        return array
