"""A set of spectra on one grid."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrasort.errors import InputError, some
from spectrasort.spectra.signal import Signal, Unit

Array = NDArray[Any]
_LARGEST_VALUE = 1e15  # its square must fit in float32


def complete(values: Array) -> Array:
    """Marks the rows that hold only numbers, and none too large to learn from."""
    return np.asarray((np.abs(values) < _LARGEST_VALUE).all(axis=1))


@dataclass(frozen=True, eq=False)
class Spectra:
    """One spectrum a row. A missing value is NaN; a missing label or group is an empty string."""

    values: Array
    wavelengths: Array
    labels: Array | None = None
    groups: Array | None = None
    signal: Signal | None = None
    unit: Unit = Unit.NM
    metadata: dict[str, Array] = field(default_factory=dict)
    source: str = "spectra"
    lines: Array | None = None
    """Where each row stands in `source`: the number or name of its `place`."""
    place: str = "line"
    percent: bool | None = None
    """Whether the signal is in percent, where the source says."""
    notes: tuple[str, ...] = ()
    """What was done in reading that a user should know."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", np.atleast_2d(np.asarray(self.values, float)))
        object.__setattr__(self, "wavelengths", np.asarray(self.wavelengths, float))
        if self.values.shape[1:] != self.wavelengths.shape:
            raise InputError(f"{self.source}: {self.wavelengths.size} wavelengths for values of {self.values.shape}.")
        for name in ("labels", "groups"):
            if (column := getattr(self, name)) is not None:
                if len(column) != len(self):
                    raise InputError(f"{self.source}: {len(column)} {name} for {len(self)} spectra.")
                object.__setattr__(self, name, np.array([str(cell) for cell in column], object))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Array | slice) -> Spectra:
        columns: dict[str, Any] = {name: column[rows] for name, column in self._columns().items()}
        return replace(self, **columns, metadata={name: cells[rows] for name, cells in self.metadata.items()})

    @property
    def extraction(self) -> str | None:
        """The settings that `extract` wrote beside most rows, if they came from cubes."""
        settings = Counter(filter(None, self.metadata.get("extraction", ())))
        return max(settings, key=settings.__getitem__, default=None)

    @property
    def gaps(self) -> Array:
        """Which rows have a missing or infinite value."""
        return np.asarray(~np.isfinite(self.values).all(axis=1))

    def stating(self, signal: Signal | str | None) -> Spectra:
        """With the signal that a user states, unless the file states another."""
        if signal and self.signal not in (None, signal):
            raise InputError(f"{self.source} says that it holds {self.signal}, not {signal}.")
        if signal and signal not in list(Signal):
            raise InputError(f"The signal {signal} is not one of {some(list(Signal))}.")
        return replace(self, signal=Signal(signal)) if signal else self

    def name_rows(self, chosen: Array) -> str:
        """The rows of a mask, as a user finds them in the file."""
        word, numbers = ("row", np.arange(1, len(self) + 1)) if self.lines is None else (self.place, self.lines)
        return f"{word}{'s' if chosen.sum() > 1 else ''} {some(numbers[chosen].tolist())}"

    def require_labels(self) -> Array:
        if self.labels is None:
            other = f", or name one of {some(list(self.metadata))} with --label" if self.metadata else ""
            raise InputError(
                f"{self.source} has no label column. Add a column named `label` with each row's class{other}."
            )
        if (blank := self.labels == "").any():
            raise InputError(f"{self.source}: no label on {self.name_rows(blank)}. Label or remove them.")
        return self.labels

    def _columns(self) -> dict[str, Array]:
        columns = {"values": self.values, "labels": self.labels, "groups": self.groups, "lines": self.lines}
        return {name: column for name, column in columns.items() if column is not None}
