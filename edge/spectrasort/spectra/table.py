"""Reading a delimited table of spectra, whole or a part at a time."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from os import PathLike
from pathlib import Path
from typing import TextIO

import numpy as np

from spectrasort.errors import InputError, some
from spectrasort.files import from_cell
from spectrasort.spectra.layout import Layout, find_layout
from spectrasort.spectra.signal import Signal, Unit
from spectrasort.spectra.spectra import Array, Spectra
from spectrasort.text import encoding_of, find, key, unify

MAX_VALUES = 500_000_000
"""In a table that is read whole."""
MAX_LINE_CHARACTERS = 1 << 20
_HEADER_LINES = 100
_ENCODING_BYTES = 16 << 20
_PART_CHARACTERS = 1 << 20
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-"}


def read_spectra(
    path: str | PathLike[str], *, unit: Unit | str | None = None, label: str | None = None, group: str | None = None
) -> Spectra:
    """Read a table. `label` and `group` name other columns to use as those; `unit` is that of the axis."""
    parts, values = [], 0
    for part in read_parts(Path(path), unit=unit, label=label, group=group):
        parts.append(part)
        if (values := values + part.values.size) > MAX_VALUES:
            raise InputError(f"{path} holds over {MAX_VALUES:,} values, the limit for one table. Split it.")
    whole = Spectra.join(parts)
    labels, groups = (None if c is None else np.array(unify(c.tolist()), object) for c in (whole.labels, whole.groups))
    return replace(whole, labels=labels, groups=groups)


def read_parts(
    path: Path, *, unit: Unit | str | None = None, label: str | None = None, group: str | None = None
) -> Iterator[Spectra]:
    """The table in consecutive parts, in memory that does not grow with the file."""
    signals: set[str] = set()
    found = False
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as raw:
            encoding = encoding_of(raw.read(_ENCODING_BYTES), path)
            raw.seek(0)
            text = io.TextIOWrapper(raw, encoding)
            layout = find_layout(list(islice(_lines(text, path), _HEADER_LINES)), str(path))
            if unit and layout.unit not in (None, unit):
                raise InputError(f"{path} gives its axis in {layout.unit}, not in {unit}.")
            text.seek(0)
            wavelengths = np.array(list(layout.bands.values()))
            order = np.argsort(wavelengths)
            for first, lines in _blocks(islice(_lines(text, path), layout.header_index + 1, None), layout):
                values, cells, numbers = _parse_plain(lines, first, layout) or _parse_any(lines, first, layout, path)
                if not len(values):
                    continue
                found = True
                labels, groups = _take(cells, "label", label, path), _take(cells, "group", group, path)
                stated = _take(cells, "signal", None, path)
                signals.update(() if stated is None else map(key, set(stated) - {""}))
                yield Spectra(
                    values.take(order, axis=1),
                    wavelengths[order],
                    labels,
                    groups,
                    _signal(signals, path),
                    Unit(unit or layout.unit or Unit.NM),
                    cells,
                    str(path),
                    numbers,
                )
    except UnicodeError:
        raise InputError(f"{path} is not in one text encoding throughout. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    if not found:
        raise InputError(f"{path} has a header but no spectra.")


def _lines(text: TextIO, path: Path) -> Iterator[str]:
    while line := text.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS or "\0" in line:
            raise InputError(f"{path} is not a text table, or has a line of over {MAX_LINE_CHARACTERS:,} characters.")
        yield line


def _blocks(lines: Iterator[str], layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Runs of lines, each with the number of its first. A run does not end inside a quoted cell."""
    first, block, size, quotes = layout.header_index + 2, [], 0, 0
    for line in lines:
        block.append(line)
        size, quotes = size + len(line), quotes + line.count('"')
        if size > _PART_CHARACTERS * (8 if quotes % 2 else 1):  # a stray quote must not make one run of the rest
            yield first, block
            first, block, size, quotes = first + len(block), [], 0, 0
    if block:
        yield first, block


_Parsed = tuple[Array, dict[str, Array], Array]


def _parse_plain(lines: list[str], first: int, layout: Layout) -> _Parsed | None:
    """NumPy's quick parser, for a run in which every line is one complete row."""
    if layout.decimal_comma or "\n" in lines:
        return None
    runs = [(is_band, list(run)) for is_band, run in groupby(range(layout.width), layout.bands.__contains__)]
    record = [(str(run[0]), float if is_band else object, (len(run),)) for is_band, run in runs]
    try:
        table = np.loadtxt(lines, record, delimiter=layout.delimiter, quotechar='"', comments=None, ndmin=1)
    except ValueError:
        return None
    if len(table) != len(lines):
        return None
    values = np.hstack([table[str(run[0])] for is_band, run in runs if is_band])
    texts = {c: table[str(run[0])][:, c - run[0]].tolist() for is_band, run in runs if not is_band for c in run}
    cells = {name: _tidy(texts[column]) for column, name in layout.names.items()}
    return values, cells, np.arange(first, first + len(lines))


def _parse_any(lines: list[str], first: int, layout: Layout, path: Path) -> _Parsed:
    """Cell by cell: passes over empty rows, takes gaps as NaN, and names what it cannot read."""
    reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True)
    rows, values, numbers = [], [], []
    needed = max([*layout.bands, *layout.names]) + 1
    for row in reader:
        if not any(map(str.strip, row)):
            continue
        numbers.append(first + reader.line_num - 1)
        place = f"{path}, line {numbers[-1]}"
        if len(row) < needed or any(map(str.strip, row[layout.width :])):
            raise InputError(f"{place} has {len(row)} cells, but the header has {layout.width}. Mend or remove it.")
        values.append([_number(row[column], band, layout, place) for column, band in layout.bands.items()])
        rows.append(row)
    cells = {name: _tidy([row[column] for row in rows]) for column, name in layout.names.items()}
    return np.array(values), cells, np.array(numbers)


def _number(cell: str, wavelength: float, layout: Layout, place: str) -> float:
    try:
        return float((cell.replace(",", ".") if layout.decimal_comma else cell).replace("−", "-"))
    except ValueError:
        if key(cell) in _MISSING:
            return np.nan
        raise InputError(f'{place}: "{cell[:40]}" in column {wavelength:g} is not a number.') from None


def _tidy(cells: list[str]) -> Array:
    return np.array([from_cell(cell.strip()) for cell in cells], object)


def _take(cells: dict[str, Array], usual: str, chosen: str | None, path: Path) -> Array | None:
    name = find(chosen or usual, cells)
    if name is None and chosen:
        raise InputError(f'{path} has no column "{chosen}". Its named columns are: {some(list(cells)) or "none"}.')
    return None if name is None else cells.pop(name)


def _signal(stated: set[str], path: Path) -> Signal | None:
    if len(stated) > 1 or stated - set(Signal):
        raise InputError(f"{path}: the signal column says {some(sorted(stated))}. Use one of {some(list(Signal))}.")
    return Signal(*stated) if stated else None
