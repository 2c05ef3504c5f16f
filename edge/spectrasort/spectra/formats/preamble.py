"""What an instrument's program says above its numbers."""

import re

from spectrasort.spectra.formats.words import AxisScale, Stated, one_signal, scale_in, signal_in


class Preamble:
    def __init__(self, rows: list[list[str]], source: object) -> None:
        self._lines, self._source = ["\t".join(row) for row in rows], source

    @property
    def scale(self) -> AxisScale:
        return scale_in(self._value(r"x\W?(?:axis|units?)\b(.*)"))

    @property
    def stated(self) -> Stated:
        cells = self._value(r"(?:y\W?(?:axis|units?)|mode/unit)\b(.*)").split("\t")
        return one_signal(set(map(signal_in, cells)), self._source)

    @property
    def points(self) -> int:
        """How many wavelengths it promises."""
        return int(self._value(r"(?:number of pixels in [a-z ]*(?:spectrum|file)|npoints)\W+(\d{1,12})") or 0)

    def _value(self, pattern: str) -> str:
        return next((match[1] for line in self._lines if (match := re.match(pattern, line, re.I))), "")
