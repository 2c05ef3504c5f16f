"""Numbers as spreadsheets write them around the world."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from math import nan
from unicodedata import normalize

from spectrasort.errors import InputError

_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-", "--", "?", ".", "\ufffd", "#div/0!", "#num!", "#value!"}
_MISSING |= {"#ref!", "#name?", "-nan(ind)", "1.#qnan", "-1.#ind", "1.#inf", "-1.#inf", "∞", "-∞"}
_MARKS = re.compile(r"[-+]?[\d.,]{0,40}[.,]\d+(?:[eE][-+]?\d+)?")
_GROUPED = {
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_SPACES = re.compile(r"[ '\u2019]")
_SPACED = re.compile(rf"[-+]?[1-9]\d{{0,2}}({_SPACES.pattern}\d{{3}})+([.,]\d*)?")
_OTHER = {",": ".", ".": ","}


@dataclass(frozen=True)
class Notation:
    decimal: str = "."
    settled: bool = True
    """False where the file does not show whether the other mark groups thousands or is a decimal mark too."""

    @staticmethod
    def of(cells: Iterable[str], delimiter: str) -> "Notation":
        """The first cell with only one reading settles it: `0,5` does, and `1,234` does not."""
        for cell in filter(_MARKS.fullmatch, cells):
            last = max(",.", key=cell.rfind)
            if (cell.count(last) > 1) == bool(_GROUPED[last].fullmatch(cell)):
                return Notation(_OTHER[last] if cell.count(last) > 1 else last)
        return Notation("," if delimiter == ";" else ".", settled=False)

    def parse(self, cell: str) -> float | None:
        """NaN for a gap, and None for what is not a number or has two readings."""
        if (other := _OTHER[self.decimal]) not in cell and (number := _float(cell)) is not None:
            return number
        cell = normalize("NFKC", cell).strip().replace("−", "-")
        if cell.lower() in _MISSING:
            return nan
        if _SPACED.fullmatch(cell):
            cell = _SPACES.sub("", cell)
        if _GROUPED[other].fullmatch(cell):
            return _float(cell.replace(other, "")) if self.settled or self.decimal in cell else None
        return _float(cell)

    def reads(self, cell: str) -> bool:
        return Notation(self.decimal).parse(cell) is not None

    def numbers(self, row: list[str], columns: Collection[int], place: str, header: Sequence[str] = ()) -> list[float]:
        numbers = [number for column in columns if (number := self.parse(row[column])) is not None]
        if len(numbers) == len(columns):
            return numbers
        column = next(column for column in columns if self.parse(row[column]) is None)
        if self.reads(cell := row[column]):
            raise InputError(
                f'{place}: the "{_OTHER[self.decimal]}" in "{cell}" may group thousands or mark decimals. '
                f'Save the numbers ungrouped, with "{self.decimal}" as the decimal mark.'
            )
        name = header[column] if header else column + 1
        raise InputError(f'{place}: "{cell[:40]}" in column {name} is not a number. Mend it, or leave it empty.')


def _float(cell: str) -> float | None:
    try:
        return None if "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        return None
