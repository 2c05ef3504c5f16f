"""What the numbers of a spectrum, and of its axis, mean."""

from enum import Enum

from spectrasort.errors import InputError

MOST_SHARE, LEAST_PERCENT = 1.2, 3
"""The median of a ratio shows whether it is in percent, unless it lies between these."""


class Signal(str, Enum):
    ABSORBANCE = "absorbance"
    REFLECTANCE = "reflectance"
    TRANSMITTANCE = "transmittance"
    COUNTS = "counts"

    def __str__(self) -> str:
        return self.value

    @property
    def is_ratio(self) -> bool:
        """Whether it is a share of the white, and so may be given in percent."""
        return self in (Signal.REFLECTANCE, Signal.TRANSMITTANCE)


class Unit(str, Enum):
    NM = "nm"
    WAVENUMBER = "cm-1"

    def __str__(self) -> str:
        return self.value


def in_percent(signal: Signal | None, median: float, stated: bool | None) -> bool:
    """Whether a table with this median value is in percent, unless the user has stated it."""
    if signal is None or not signal.is_ratio:
        if stated:
            raise InputError("--percent goes with --signal reflectance or --signal transmittance.")
        return False
    if stated is None and MOST_SHARE < median < LEAST_PERCENT:
        raise InputError(
            f"The median {signal} is {median:.3g}, which may or may not be percent. Say --percent or --no-percent."
        )
    return median >= LEAST_PERCENT if stated is None else stated
