"""Pairs of an old and a new material for the benchmarks: real instruments and years, and simulated changes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from spectrasort import Spectra, read_spectra
from spectrasort.model.folds import deal_folds, group_numbers

REAL = {
    "wheat_7instruments": ["A2:A3", "A3:A4", "B1:B3", "A3:B2", "A4:B3", "A2:B1", "B1:A1", "B3:A2", "B2:A1"],
    "cassava_5years": ["2009:2011", "2012:2010", "2011:2012", "2009:2012", "2012:2011", "2010:2009", "2012:2013"],
}
SIMULATED = ["egg_storage", "wheat_kernel_protein", "forage_type", "strawberry_puree", "meat_species", "seed_quality"]
HANDHELDS = ["micronir1700", "nirscan", "tellspec", "nirone"]
MOST_ROWS = 300


def read(tables: Path, name: str) -> Spectra:
    spectra = read_spectra(next(tables.glob(f"{name}.csv*")))
    return replace(spectra, groups=group_numbers(spectra))


def halves(spectra: Spectra, seed: int) -> np.ndarray:
    """Marks half of the groups."""
    return deal_folds(np.unique(spectra.labels, return_inverse=True)[1], group_numbers(spectra), 2, seed) == 0


def on_another_instrument(spectra: Spectra, seed: int, strength: float = 1.0) -> Spectra:
    """A wavelength shift, a wider slit, and a smooth gain and offset."""
    random, bands = np.random.default_rng(seed), np.arange(len(spectra.wavelengths))
    waves = np.cos(np.outer(np.arange(8), np.pi * bands / len(bands))) / np.arange(1, 9)[:, None]
    shift, gain, offset = strength * random.normal(size=(3, 8)) @ waves
    values = gaussian_filter1d(spectra.values, strength * len(bands) / 300 + 1e-9, mode="nearest")
    values = np.array([np.interp(bands + shift * len(bands) / 600, bands, row) for row in values])
    return replace(spectra, values=values * (1 + 0.04 * gain) + 0.03 * values.std(axis=1).mean() * offset)


def tasks(tables: Path) -> Iterator[tuple[str, Spectra, Spectra]]:
    """A name, the source and the target. No item is in both."""
    for name, pairs in REAL.items():
        spectra = read(tables, name)
        for seed, pair in enumerate(pairs, 100):
            old, new = (spectra.metadata["domain"] == domain for domain in pair.split(":"))
            if set(spectra.groups[old]) & set(spectra.groups[new]):
                first = halves(spectra, seed)
                old, new = old & first, new & ~first
            yield f"{name}:{pair}", spectra[old], spectra[new]
    for old, new in product(HANDHELDS[:3], HANDHELDS):
        if old != new:
            source, target = (read_spectra(tables / f"sugarcane_{name}.csv") for name in (old, new))
            first = source.groups[halves(source, 0)]
            yield (
                f"sugarcane:{old}:{new}",
                source[np.isin(source.groups, first)],
                target[~np.isin(target.groups, first)],
            )
    for seed, name in enumerate(SIMULATED, 200):
        spectra = read(tables, name)
        spectra = spectra[np.random.default_rng(seed).permutation(len(spectra))[: 2 * MOST_ROWS]]
        first = halves(spectra, seed)
        yield f"{name}:simulated", spectra[first], on_another_instrument(spectra[~first], seed)
        yield f"{name}:slight", spectra[first], on_another_instrument(spectra[~first], seed, 0.1)
        yield f"{name}:same", spectra[first], spectra[~first]


def draw(target: Spectra, seed: int, stream: str, count: int = 5) -> tuple[Spectra, Spectra, Spectra]:
    """`count` labelled rows a class, the unlabelled stream, and the rows to score."""
    target = target[np.random.default_rng(1000 + seed).permutation(len(target))]
    few = np.zeros(len(target), bool)
    for label in set(target.labels):
        few[np.flatnonzero(target.labels == label)[:count]] = True
    rest = target[~few]
    first = halves(rest, seed) ^ bool(seed % 2)
    seen, scored = rest[first], rest[~first]
    if stream == "skewed":  # nine tenths of one class, each class in turn
        common = seen.labels == np.unique(target.labels)[seed // 2 % len(set(target.labels))]
        seen = seen[common | (np.cumsum(~common) <= common.sum() // 9)]
    return target[few], seen[: 0 if stream == "none" else None], scored
