"""Invented transmittance spectra of silkworm cocoons, for the demo and the tests. They are not measurements."""

import numpy as np

from spectrasort.spectra.signal import Signal
from spectrasort.spectra.spectra import Spectra

# Absorption bands as centre and width in nm, and height.
_WATER = ((970, 30, 0.10), (1190, 45, 0.12), (1450, 55, 0.55))
_FAT = ((930, 14, 0.03), (1210, 22, 0.14), (1395, 20, 0.07))
_PROTEIN = ((1020, 25, 0.04), (1185, 28, 0.05), (1510, 35, 0.18))
_COCOONS_IN_A_LOT = 20


def simulated_cocoons(count: int, seed: int = 0, bands: int = 256) -> Spectra:
    """A female pupa is given more water and protein, a male more fat; size, shell and lot blur the difference."""
    random, wavelengths = np.random.default_rng(seed), np.linspace(903, 1599, bands)
    female, lots = random.random(count) < 0.5, np.arange(count) // _COCOONS_IN_A_LOT
    pure = np.array(
        [sum(h * np.exp(-0.5 * ((wavelengths - c) / w) ** 2) for c, w, h in part) for part in (_WATER, _FAT, _PROTEIN)]
    )
    amounts = 1 + np.outer(female - 0.5, [0.10, -0.22, 0.12]) + random.normal(0, 0.045, (count, 3))
    amounts += random.normal(0, 0.015, (lots.max() + 1, 3))[lots]
    shell = random.normal(0.9, 0.08, (count, 1)) + random.normal(-0.1, 0.04, (count, 1)) * np.linspace(-1, 1, bands)
    absorbance = shell + random.normal(1, 0.07, (count, 1)) * amounts @ pure + random.normal(0, 0.002, (count, bands))
    labels, groups = np.where(female, "female", "male"), np.array([f"lot {seed}-{lot}" for lot in lots])
    return Spectra(10**-absorbance, wavelengths, labels, groups, Signal.TRANSMITTANCE, source="simulated cocoons")
