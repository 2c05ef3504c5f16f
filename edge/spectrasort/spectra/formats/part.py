"""What a format hands over, and how that becomes `Spectra`."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from spectrasort.errors import InputError, some
from spectrasort.files import from_cell
from spectrasort.spectra.formats.words import LEAST_WAVELENGTH, AxisScale, Stated
from spectrasort.spectra.signal import Unit
from spectrasort.spectra.spectra import Array, Spectra

MIN_BANDS = 4
MAX_BANDS = 100_000
MAX_VALUES = 500_000_000
"""In a table that is read whole."""


@dataclass(frozen=True, eq=False)
class Part:
    """Some spectra as their file has them: the axis in any order, and only what the file states."""

    values: Array
    axis: Array
    scale: AxisScale = field(default_factory=AxisScale)
    stated: Stated = field(default_factory=Stated)
    columns: dict[str, Array] = field(default_factory=dict)
    """Text for each spectrum, by the name of its column."""
    lines: Array | None = None
    place: str = "line"
    notes: tuple[str, ...] = ()

    def spectra(self, source: object, unit: Unit | None) -> Spectra:
        """On an ascending axis, with every named column as metadata."""
        values, axis, notes = np.atleast_2d(self.values), self.scale(np.asarray(self.axis, float)), self.notes
        if unit and self.scale.unit not in (None, unit):
            raise InputError(f"{source} gives its axis in {self.scale.unit}, not in {unit}.")
        if not MIN_BANDS <= len(axis) <= MAX_BANDS:
            raise InputError(
                f"{source} has {len(axis):,} wavelengths, and a spectrum has {MIN_BANDS} to {MAX_BANDS:,}."
            )
        if not np.isfinite(axis).all():
            raise InputError(f"{source}: some wavelengths are missing or infinite. Export it again.")
        if (np.diff(axis) <= 0).any():
            order = np.argsort(axis)
            values, axis = values.take(order, axis=1), axis[order]
        if twice := [f"{wavelength:g}" for wavelength in np.unique(axis[1:][np.diff(axis) == 0])]:
            raise InputError(f"{source} has the wavelength {some(twice)} more than once. Keep one of each.")
        if axis[0] < LEAST_WAVELENGTH and not (unit or self.scale.unit):
            notes += (f"took {axis[0]:g} to {axis[-1]:g} as nm, though they may be band numbers or µm",)
        return Spectra(
            values,
            axis,
            signal=self.stated.signal,
            percent=self.stated.percent,
            unit=unit or self.scale.unit or Unit.NM,
            metadata=dict(self.columns),
            source=str(source),
            lines=self.lines,
            place=self.place,
            notes=notes,
        )


def texts(cells: Iterable[object]) -> Array:
    """A column of text, in which a spreadsheet's 1.0 is the 1 that was typed."""
    cells = list(cells)
    tidy = {cell: from_cell(cell.strip()) if isinstance(cell, str) else text(cell) for cell in set(cells)}
    return np.array(list(map(tidy.__getitem__, cells)), object)


def text(cell: object) -> str:
    if isinstance(cell, float):
        return "" if cell != cell else repr(cell).removesuffix(".0")
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
