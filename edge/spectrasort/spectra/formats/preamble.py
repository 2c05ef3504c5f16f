"""What an instrument's program says above its numbers."""

import re

from spectrasort.spectra.formats.words import Scale, Stated, scale_in, signal_in


class Preamble:
    def __init__(self, rows: list[list[str]]) -> None:
        self._lines = [" ".join(row) for row in rows]

    @property
    def scale(self) -> Scale:
        return scale_in(self._value(r"x[ _-]?(?:axis|units?)\b(.*)"))

    @property
    def stated(self) -> Stated:
        return signal_in(self._value(r"y[ _-]?(?:axis|units?)\b(.*)"))

    @property
    def points(self) -> int:
        """How many wavelengths it promises."""
        return int(self._value(r"(?:number of pixels in [a-z ]*(?:spectrum|file)|npoints)\W+(\d{1,12})") or 0)

    def _value(self, pattern: str) -> str:
        return next((match[1] for line in self._lines if (match := re.match(pattern, line, re.I))), "")
