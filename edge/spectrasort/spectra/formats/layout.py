"""Finding, from the first lines of delimited text, where its wavelengths are."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from spectrasort.errors import InputError
from spectrasort.spectra.formats.numbers import Notation
from spectrasort.spectra.formats.part import MIN_BANDS
from spectrasort.spectra.formats.words import (
    AXIS_NAME,
    LEAST_WAVELENGTH,
    AxisScale,
    axis_strength,
    scale_in,
    smoother_across,
)
from spectrasort.text import key

DELIMITERS = "\t;|, "
_BAND = re.compile(
    r"(?P<prefix>[^\W\d]{1,12}[\s_.:-]?)?(?P<number>\d[\d.,]*?(?:e[-+]?\d+)?)"
    r"[\s_.]*[(\[]?(?P<unit>nm|[µμu]m|cm\^?-1|cm⁻¹|1/cm)?[)\]]?",
    re.I,
)
_PREFIXES = {"", "x", "nm"}
_MOST_WAVELENGTH = 50_000
_AXIS_COLUMNS = 4  # a row number, a pixel or a wavenumber may come before the wavelength

Cells = list[list[str]]


class NoSpectraError(InputError):
    """Text in which nothing looks like wavelengths."""

    def __init__(self, source: object) -> None:
        super().__init__(
            f"{source}: found no row or column of at least {MIN_BANDS} wavelengths. "
            "Put the wavelengths in the header, with one spectrum a row, or in the first column."
        )


@dataclass(frozen=True)
class Layout:
    delimiter: str
    notation: Notation
    head: Cells
    start: int
    """The index in `head` of the header, or of the first wavelength where they run down a column."""
    axis_column: int | None
    strength: int


def split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (" ".join(line.split()) for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def band(cell: str, notation: Notation, prefix: str = "") -> float | None:
    """The wavelength in `740`, `740,5 nm` or `X740`."""
    if not (match := _BAND.fullmatch(cell)):
        return notation.parse(cell) if cell[:2].lstrip("+-")[:1].isdigit() else None
    if match["prefix"] and (own := _prefix(match)) != prefix and own not in _PREFIXES:
        return None
    number = notation.parse(match["number"])
    if number is None or number > _MOST_WAVELENGTH:  # a header is text, and may keep another decimal mark
        other = Notation("," if "," in cell else ".").parse(match["number"])
        return (
            other if other is None or other >= LEAST_WAVELENGTH else Notation(notation.decimal).parse(match["number"])
        )
    return number


def _prefix(match: re.Match[str]) -> str:
    return (match["prefix"] or "").strip(" _.:-").lower()


def bands_in(header: list[str], notation: Notation) -> dict[int, float]:
    """The wavelength of each column that has one. `A740` is one among its like, but a lone `T1` is a name."""
    prefixes = Counter(_prefix(match) for match in map(_BAND.fullmatch, header) if match)
    usual = max(prefixes, key=prefixes.__getitem__, default="")
    return {column: number for column, cell in enumerate(header) if (number := band(cell, notation, usual)) is not None}


def scale_of(cells: Iterable[str], place: str) -> AxisScale:
    """The unit that is written beside these wavelengths."""
    scales = set(map(scale_in, {match["unit"] for match in map(_BAND.fullmatch, cells) if match and match["unit"]}))
    if len(scales) > 1:
        raise InputError(f"{place}: the wavelengths are in different units. Use one.")
    return next(iter(scales), AxisScale())


def find_layout(lines: list[str], source: object, delimiters: str = DELIMITERS) -> Layout:
    for delimiter in delimiters:
        if not any(delimiter in line for line in lines):
            continue
        head = [_cells(line, delimiter) for line in lines]
        # From the end, so that the numbers in an instrument's preamble have the last word.
        notation = Notation.of((cell for row in reversed(head[-20:]) for cell in reversed(row)), delimiter)
        across, down = _across(head, delimiter, notation), _down(head, delimiter, notation)
        if layout := _choose(across, down) if across and down else across or down:
            return layout
    raise NoSpectraError(source)


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(split([line], delimiter), [])]
    except csv.Error:  # under a wrong delimiter, a whole line is one overlong cell
        return []


def _across(head: Cells, delimiter: str, notation: Notation) -> Layout | None:
    """The header is the first line that is largely wavelengths; anything above it is a title."""

    def strength_of(row: list[str]) -> int:
        marked = sum(bool(match and match["unit"]) for match in map(_BAND.fullmatch, row)) >= MIN_BANDS
        return 2 if marked else axis_strength(np.array(list(bands_in(row, notation).values())))

    widest = max(sum(map(bool, row)) for row in head)
    least = max(MIN_BANDS, widest / 4)
    for index, row in enumerate(head):
        if len(row) < least or (count := len(bands_in(row, notation))) < least:
            continue
        named = bool({"label", "group"} & set(map(key, row)))
        strength = max(strength_of(row), named)
        if strength == 1 and not named and list(map(strength_of, head[index + 1 : index + 3])) == [2, 0]:
            continue  # the columns are numbered above their wavelengths
        if strength:
            return Layout(delimiter, notation, head, index, None, strength)
        if count > widest / 2:
            break  # values with no header above them: a later row that happens to rise is not one
    return None


def _down(head: Cells, delimiter: str, notation: Notation) -> Layout | None:
    found = []
    words = ((column, cell) for row in head[:50] for column, cell in enumerate(row) if not cell[:1].isdigit())
    titled = sorted({column for column, cell in words if len(cell) > 1 and AXIS_NAME.search(cell)})
    for column in {*range(_AXIS_COLUMNS), *titled[:_AXIS_COLUMNS]}:
        for start, numbers in _runs(head, column, notation):
            above = [row[column] for row in head[max(start - 3, 0) : start] if column < len(row)]
            named = any(map(AXIS_NAME.search, above))
            strength = 2 if scale_of(head[start][column:][:1], "").unit else axis_strength(np.array(numbers))
            # Small whole numbers with no name over them count the rows.
            if strength == 2 or named or (strength and len(numbers) > 10 and any(number % 1 for number in numbers)):
                layout = Layout(delimiter, notation, head, start, column, max(strength, 1))
                found.append(((strength + named, named, -column, len(numbers)), layout))
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _runs(head: Cells, column: int, notation: Notation) -> Iterator[tuple[int, list[float]]]:
    """Where numbers follow each other down a column, the first of them with a value beside it."""
    start, numbers = 0, list[float]()
    for index, row in enumerate([*head, ["end"]]):
        if not any(row):
            continue
        number = band(row[column], notation) if column < len(row) > 1 else None
        if number is not None and (
            numbers or any(map(notation.reads, row[max(column - 1, 0) : column] + row[column + 1 :][:1]))
        ):
            start = start if numbers else index
            numbers.append(number)
            continue
        if len(numbers) >= MIN_BANDS:
            yield start, numbers
        numbers = []


def _choose(across: Layout, down: Layout) -> Layout:
    """Numbered samples can look like an axis too."""
    header, column = across.head[across.start], down.axis_column or 0
    corner = header[column] if column < len(header) else ""
    if down.start < across.start:
        return down
    if {"label", "group"} & set(map(key, header[:column] + header[column + 1 :])):
        return across
    if across.strength != down.strength:
        return across if across.strength > down.strength else down
    if len(corner) > 1 and AXIS_NAME.search(corner):
        return down
    rows = [row for row in across.head[across.start + 1 :] if len(row) == len(header)]
    bands = [index for index in bands_in(header, across.notation) if index > column]
    values = np.array([[across.notation.parse(row[index]) for index in bands] for row in rows], float)
    return across if not rows or smoother_across(values) else down
