"""What a bare row of numbers means."""

import numpy as np

from spectrasort.schema import Schema
from spectrasort.spectra.signal import Signal, Unit
from spectrasort.spectra.spectra import Array, Spectra


class Scale(Schema):
    grid: tuple[float, ...]
    unit: Unit
    signal: Signal
    percent: bool

    def spectra(self, values: Array, source: str) -> Spectra:
        return Spectra(
            values, np.array(self.grid), None, None, self.signal, self.unit, {}, source, percent=self.percent
        )
