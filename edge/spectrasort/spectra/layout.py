"""Finding the header of a delimited table, and what its columns are."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from spectrasort.errors import InputError, some
from spectrasort.spectra.signal import Unit
from spectrasort.text import key

MIN_BANDS = 4
MAX_BANDS = 20_000
_DELIMITERS = "\t;,|"
_BAND = re.compile(r"(?:x|nm_?)?\s*(\d+(?:[.,]\d*)?(?:e[-+]?\d+)?)[\s_]*[(\[]?(nm|cm\^?-1|cm⁻¹|1/cm)?[)\]]?", re.I)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


@dataclass(frozen=True)
class Layout:
    header_index: int
    delimiter: str
    decimal_comma: bool
    width: int
    bands: dict[int, float]
    """The wavelength of each column that has one."""
    names: dict[int, str]
    """The name of each other column that has one."""
    unit: Unit | None


def find_layout(lines: list[str], source: str) -> Layout:
    """The header is the first line that is mostly wavelengths; anything above it is a title."""
    rows = {mark: [_cells(line, mark) for line in lines] for mark in _DELIMITERS}
    for index in range(len(lines)):
        delimiter = max(_DELIMITERS, key=lambda mark: len(_bands(rows[mark][index])))
        widest = max(sum(map(bool, row)) for row in rows[delimiter])
        if len(_bands(rows[delimiter][index])) >= max(MIN_BANDS, widest / 4):
            return _layout(rows[delimiter], index, delimiter, source)
    raise InputError(
        f"{source}: found no header with at least {MIN_BANDS} wavelengths. A table has one spectrum a row and "
        "wavelengths as column headers, separated by commas, semicolons or tabs."
    )


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
    except csv.Error:  # under a wrong delimiter, a whole line is one overlong cell
        return []


def _bands(header: list[str]) -> dict[int, re.Match[str]]:
    return {column: match for column, cell in enumerate(header) if (match := _BAND.fullmatch(cell))}


def _layout(rows: list[list[str]], index: int, delimiter: str, source: str) -> Layout:
    header, place = rows[index], f"{source}, line {index + 1}"
    matches = _bands(header)
    bands = {column: float(match[1].replace(",", ".")) for column, match in matches.items()}
    names = {column: cell for column, cell in enumerate(header) if cell and column not in bands}
    if len(bands) > MAX_BANDS:
        raise InputError(f"{place}: {len(bands)} wavelengths, and the limit is {MAX_BANDS}.")
    if twice := [name for name, n in Counter([*bands.values(), *map(key, names.values())]).items() if n > 1]:
        raise InputError(f"{place} is read as the header, but has {some(twice)} more than once.")
    units = {Unit.NM if match[2].lower() == "nm" else Unit.WAVENUMBER for match in matches.values() if match[2]}
    if len(units) > 1:
        raise InputError(f"{place}: the header mixes nm and cm-1. Use one unit.")
    numbers = [row[column] for row in rows[index + 1 :] for column in bands if column < len(row) and row[column]]
    commas = [number for number in numbers if "," in number]
    if 0 < len(commas) < len(numbers) and all(map(_GROUPED.fullmatch, commas)):
        raise InputError(f'{source}: the comma in "{commas[0]}" may group thousands. Save the numbers ungrouped.')
    return Layout(index, delimiter, bool(commas), len(header), bands, names, next(iter(units), None))
