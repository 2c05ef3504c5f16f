"""Matching spectra to a model by wavelength."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from spectrasort.errors import InputError
from spectrasort.spectra.signal import Unit
from spectrasort.spectra.spectra import Array

_WIDEST_GAP_STEPS = 8


def convert(axis: Array, unit: Unit, to: Unit) -> Array:
    return axis if unit == to else 1e7 / np.maximum(axis, 1e-9)


def describe_range(axis: Array, unit: Unit) -> str:
    return f"{axis.min():g}–{axis.max():g} {unit}"


def bands_within(axis: Array, limits: tuple[float, float] | None, source: object) -> slice:
    """Of an axis that rises or falls."""
    if limits is None:
        return slice(None)
    inside = np.flatnonzero((axis >= limits[0]) & (axis <= limits[1]))
    if len(inside) < 4:
        raise InputError(
            f"{source} covers {axis.min():g}–{axis.max():g}, so --range leaves {len(inside)} bands. Widen it."
        )
    return slice(inside[0], inside[-1] + 1)


@dataclass(frozen=True, eq=False)
class Resampler:
    """Linear interpolation: band `i` lies `share[i]` of the way from column `left[i]` to column `right[i]`."""

    left: Array
    right: Array
    share: Array

    @staticmethod
    def between(axis: Array, unit: Unit, grid: Array, grid_unit: Unit, source: str) -> Resampler:
        """From `axis`, in any order, to the model's ascending `grid`, which it must cover to half a step."""
        order = np.argsort(points := convert(axis, unit, grid_unit))
        points = points[order]
        if len(points) < 2 or not np.isfinite(points).all() or (np.diff(points) == 0).any():
            raise InputError(f"{source}: the wavelengths must be at least two different, finite numbers.")
        steps = np.gradient(grid)
        if points[0] > grid[0] + steps[0] / 2 or points[-1] < grid[-1] - steps[-1] / 2:
            hint = f" If its axis is in {grid_unit}, say --unit {grid_unit}." if unit != grid_unit else ""
            raise InputError(
                f"{source} covers {describe_range(axis, unit)}, but the model needs {describe_range(grid, grid_unit)}."
                + (hint or " Use spectra that cover it, or train on the range that both share.")
            )
        right = np.searchsorted(points, grid).clip(1, len(points) - 1)
        gaps = points[right] - points[right - 1]
        share = ((grid - points[right - 1]) / gaps).clip(0, 1)
        on_a_point = np.abs(share - share.round()) < 1e-6
        holes = ~on_a_point & (gaps > _WIDEST_GAP_STEPS * np.maximum(steps, np.median(np.diff(points))))
        if holes.any():
            hole = points[right[holes][0] - 1 :][:2]
            raise InputError(f"{source} has no values inside {describe_range(hole, grid_unit)}, which the model needs.")
        # A band that falls on a column reads that column alone, so a NaN beside it does no harm.
        left = np.where(on_a_point, right - 1 + share.round().astype(int), right - 1)
        return Resampler(order[left], order[np.where(on_a_point, left, right)], np.where(on_a_point, 0, share))

    @property
    def interpolates(self) -> bool:
        return bool(self.share.any())

    def __call__(self, values: Array) -> Array:
        left = values.take(self.left, axis=-1)
        if not self.interpolates:
            return left
        with np.errstate(invalid="ignore"):
            return np.asarray(left + self.share * (values.take(self.right, axis=-1) - left))
