"""One cube to its objects and their mean spectra."""

from dataclasses import dataclass, replace

import numpy as np

from spectrasort.cubes.extraction import Background, Extraction
from spectrasort.cubes.mask import clearest_band, find_background, find_threshold
from spectrasort.cubes.objects import find_objects, grid_regions, usual_area
from spectrasort.cubes.scene import Scene
from spectrasort.errors import InputError
from spectrasort.spectra.folder import listed
from spectrasort.spectra.resample import describe_range
from spectrasort.spectra.signal import Signal
from spectrasort.spectra.spectra import Array, Spectra

MAX_REGIONS = 100_000
_LEAST_RATIO = 1e-9  # keeps the logarithm finite where noise takes a value under its dark


@dataclass(frozen=True, eq=False)
class Found:
    """A region is an object or, with a grid, one square of it."""

    extraction: Extraction
    """With the band and the background that were used."""
    threshold: float | None
    picture: Array
    """The band that was masked."""
    objects: Array
    regions: Array
    """The number of each pixel's region, from 1; 0 is background."""
    owners: Array
    """The object of each region."""

    @property
    def notes(self) -> list[str]:
        areas = np.bincount(self.objects.ravel())
        large = np.flatnonzero(areas[1:] > 1.8 * usual_area(self.objects)) + 1
        return list(listed(map(str, large), "may have taken touching objects as one; check the picture at"))

    def places(self) -> dict[str, Array]:
        """For each region: its object, its centre and its area."""
        y, x = np.nonzero(self.regions)
        numbers = self.regions[y, x] - 1
        areas = np.bincount(numbers)
        x, y = ((np.bincount(numbers, along) / areas).round().astype(int) for along in (x, y))
        return {"object": self.owners, "x": x, "y": y, "pixels": areas}


def find_regions(scene: Scene, extraction: Extraction, within: slice = slice(None)) -> Found:
    cube, axis = scene.cube, scene.wavelengths
    if extraction.band is None:
        band = clearest_band(scene, within)
    elif axis.min() - np.ptp(axis) / len(axis) <= extraction.band <= axis.max() + np.ptp(axis) / len(axis):
        band = int(np.abs(axis - extraction.band).argmin())
    else:
        raise InputError(f"{cube} covers {describe_range(axis, cube.unit)}, without the band {extraction.band:g}.")
    picture, threshold = scene.picture(band), extraction.threshold
    background = extraction.background or find_background(picture, threshold)
    objects = np.full(picture.shape, background is Background.NONE, np.int32)
    if background is not Background.NONE:
        threshold = find_threshold(picture, background) if threshold is None else threshold
        if threshold is not None:
            sign = -1 if background is Background.LIGHT else 1
            objects = find_objects(sign * picture, sign * threshold, extraction.min_area, extraction.split)
    if not objects.any():
        low, high = np.nanquantile(picture, [0.001, 0.999]) if np.isfinite(picture).any() else (np.nan, np.nan)
        raise InputError(
            f"{cube}: no object stands out at {axis[band]:g} {cube.unit}, where values run from {low:.3g} to "
            f"{high:.3g}. Give --band, --threshold or --min-area, or --background none if it fills the picture."
        )
    regions, owners = (
        grid_regions(objects, extraction.grid) if extraction.grid else (objects, np.arange(objects.max()) + 1)
    )
    if not len(owners):
        raise InputError(f"{cube}: no square of {extraction.grid} pixels fits inside an object. Use a smaller --grid.")
    if len(owners) > MAX_REGIONS:
        raise InputError(f"{cube} has over {MAX_REGIONS:,} regions, the limit. Raise --min-area or --grid.")
    used = replace(extraction, band=float(axis[band]), background=background)
    return Found(used, threshold, picture, objects, regions, owners)


def mean_spectra(scene: Scene, regions: Array, signal: Signal | None) -> Spectra:
    """The mean of each region, over those of its values that exist."""
    sums = np.zeros((regions.max() + 1, len(scene.wavelengths)))
    gaps = np.zeros_like(sums)
    for strip in scene.strips():
        if not len(columns := np.flatnonzero(regions[strip].any(axis=0))):
            continue
        samples = slice(columns[0], columns[-1] + 1)
        for numbers, values in zip(regions[strip, samples], scene.read(strip, samples), strict=True):
            # As a product of matrices, the sums take the line in whichever order the file has it.
            present = np.flatnonzero(np.bincount(numbers)[1:]) + 1
            members = (present[:, None] == numbers).astype(np.float32)
            with np.errstate(invalid="ignore", over="ignore"):
                line = members @ values
            if not np.isfinite(line).all():
                missing = ~np.isfinite(values)
                line = members @ np.where(missing, 0, values)
                gaps[present] += members @ missing.astype(np.float32)
            sums[present] += line
    counts = np.bincount(regions.ravel())[1:, None] - gaps[1:]
    share = gaps.sum() / (counts.sum() + gaps.sum())
    notes = (f"left out {share:.2%} of the objects' values, which are missing or have a white not above the dark",)
    means = sums[1:] / np.where(counts > 0, counts, np.nan)
    return replace(as_spectra(scene, means, signal), notes=notes if share else ())


def as_spectra(scene: Scene, values: Array, signal: Signal | None) -> Spectra:
    """A white reference gives a ratio, whose logarithm is the absorbance."""
    if signal is Signal.ABSORBANCE and scene.is_ratio:
        values = -np.log10(np.maximum(values, _LEAST_RATIO))
    order, percent = np.argsort(scene.wavelengths), False if scene.is_ratio else None
    return Spectra(
        values[:, order],
        scene.wavelengths[order],
        signal=signal,
        unit=scene.cube.unit,
        source=str(scene.cube),
        percent=percent,
    )
