"""Numbers as spreadsheets write them around the world."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from math import nan

from spectrasort.errors import InputError

_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-", "--", "?", ".", "\ufffd", "#div/0!", "#num!", "#value!"}
_MISSING |= {"-nan(ind)", "1.#qnan", "-1.#ind", "1.#inf", "-1.#inf", "∞", "-∞"}
_MARKS = re.compile(r"[-+]?[\d.,]*[.,]\d*(?:[eE][-+]?\d+)?")
_GROUPED = {
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_SPACES = re.compile(r"[ \u00a0\u202f'\u2019]")
_SPACED = re.compile(rf"[-+]?[1-9]\d{{0,2}}({_SPACES.pattern}\d{{3}})+([.,]\d*)?")
_OTHER = {",": ".", ".": ","}


@dataclass(frozen=True)
class Notation:
    decimal: str | None = "."
    """None where the file does not show whether a comma is a decimal mark or groups thousands."""

    @staticmethod
    def of(cells: Iterable[str], delimiter: str) -> "Notation":
        """The first cell with only one reading settles it: `0,5` does, and `1,234` does not."""
        commas = dots = whole = 0
        for cell in cells:
            if _MARKS.fullmatch(cell) and cell not in _MISSING:
                last = max(",.", key=cell.rfind)
                if cell.count(last) > 1:
                    if _GROUPED[last].fullmatch(cell):
                        return Notation(_OTHER[last])
                elif not _GROUPED[last].fullmatch(cell):
                    return Notation(last)
                commas, dots = commas + (last == ","), dots + (last == ".")
            else:
                whole += cell.isdigit() and len(cell) == 3
        if commas:
            return Notation(None if whole or delimiter == "," else ",")
        return Notation("." if dots else None)

    def parse(self, cell: str) -> float | None:
        """NaN for a gap, and None for what is not a number."""
        if self.decimal != "," or "." not in cell:
            try:
                return float(cell.replace(",", ".") if self.decimal == "," else cell) if "_" not in cell else None
            except ValueError:
                pass
        cell = cell.strip().replace("−", "-")
        if _SPACED.fullmatch(cell):
            cell = _SPACES.sub("", cell)
        if cell.lower() in _MISSING:
            return nan
        for mark, grouped in _GROUPED.items():
            if mark != self.decimal and grouped.fullmatch(cell):
                if self.decimal:
                    cell = cell.replace(mark, "")
                elif mark == ",":
                    return None
        try:
            return None if "_" in cell else float(cell.replace(",", "."))
        except ValueError:
            return None

    def number(self, cell: str, place: str, column: object) -> float:
        if (number := self.parse(cell)) is not None:
            return number
        if _GROUPED[","].fullmatch(cell.strip()):
            raise InputError(f'{place}: the comma in "{cell}" may group thousands. Save the numbers ungrouped.')
        raise InputError(f'{place}: "{cell[:40]}" in column {column} is not a number. Mend it, or leave it empty.')
