"""Delimited text with the wavelengths down a column: a turned table, or one measurement from an instrument."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from spectrasort.errors import InputError
from spectrasort.spectra.formats import Source
from spectrasort.spectra.formats.layout import Cells, Layout, band, scale_of, split
from spectrasort.spectra.formats.part import MAX_BANDS, MAX_VALUES, Part, texts
from spectrasort.spectra.formats.preamble import Preamble
from spectrasort.spectra.formats.words import AXIS_NAME, Stated, one_signal, scale_in, signal_in
from spectrasort.spectra.signal import Signal
from spectrasort.spectra.spectra import Array
from spectrasort.text import key

_REFERENCE = re.compile(r"(?:d|r|dark|ref|reference|white|background)(?: signal| spectrum| counts)? ?(?:[(\[].*)?")
_PROCESSED = re.compile(r"(?:p|processed|irradiance|absolute irradiance) ?(?:[(\[].*)?")
_RAW = re.compile(r"(?:s|sample|scope|raw|intensity|intensities)(?: signal| counts)? ?(?:[(\[].*)?")
_NAMED = ("label", "group", "signal")


def read_columns(lines: Iterator[str], layout: Layout, source: Source, place: str) -> Iterator[Part]:
    at, preamble = layout.axis_column or 0, Preamble(layout.head[: layout.start])
    filled = (column for row in layout.head[layout.start :] if _has_band(row, layout) for column in _filled(row))
    width = max(filled) + 1
    axis, values, below, ended = _body(lines, layout, width, source, place)
    if len(axis) < preamble.points and not ended:
        raise source.cut_short(f"{preamble.points} wavelengths, and it holds {len(axis)}")

    header = _header(layout, width) + below
    titles = [" ".join(filter(None, (row[column] for row in header))) for column in range(width)]
    describes = [row for row in header if key(row[at]) in _NAMED]
    spectra = [
        column
        for column in range(at + 1, width)
        if (titles[column] or np.isfinite(values[:, column - at - 1]).any())
        and not np.array_equal(values[:, column - at - 1], axis)
        and (describes or not re.match(r"wave ?(?:length|number)|pixel\b", titles[column], re.I))
    ]
    if not spectra:
        raise InputError(f"{source} has wavelengths but no values beside them.")
    if not describes and (measured := _measurement(titles, spectra)):
        spectra, stated, columns = [measured[0]], measured[1], {}
    else:
        stated = Stated() if describes else one_signal({signal_in(titles[column]) for column in spectra}, source)
        columns = _named_rows(header, at, spectra) if describes or len(spectra) > 1 else {}
    scales = [scale_of((row[at] for row in layout.head[layout.start :] if row[at:]), str(source)), scale_in(titles[at])]
    yield Part(
        values.T[np.array(spectra) - at - 1],
        axis,
        next((scale for scale in scales if scale.unit), preamble.scale),
        stated if stated.signal else preamble.stated,
        columns,
        np.array(spectra) + 1,
        "column",
    )


def _filled(row: list[str]) -> list[int]:
    return [column for column, cell in enumerate(row) if cell][-1:]


def _has_band(row: list[str], layout: Layout) -> bool:
    at = layout.axis_column or 0
    return len(row) > at and band(row[at], layout.notation) is not None


def _body(
    lines: Iterator[str], layout: Layout, width: int, source: Source, place: str
) -> tuple[Array, Array, Cells, bool]:
    """The axis, the values to its right, the named rows among them, and whether an end marker closed them."""
    at, notation = layout.axis_column or 0, layout.notation
    axis, values, named = list[float](), list[Array](), list[list[str]]()
    stray, ended = None, False
    for number, row in enumerate(split(islice(lines, layout.start, None), layout.delimiter), layout.start + 1):
        if not any(map(str.strip, row)) or row[0].startswith("#"):
            continue
        if ended := row[0].startswith(">>>>>"):  # Ocean's marker, in any language; calibration data may follow
            break
        where, wavelength = f"{source}, {place} {number}", band(row[at].strip(), notation) if row[at:] else None
        if wavelength is None:
            if len(row) >= width and row[at].strip() and (key(row[at]) in _NAMED or width > at + 2):
                named.append([cell.strip() for cell in row[:width]])
            stray = stray or f'{where}: "{layout.delimiter.join(row)[:40]}" does not begin with a wavelength.'
            continue
        if stray:  # only now is it known not to be a footer
            raise InputError(f"{stray} Mend or remove it.")
        if len(row) < width or any(map(str.strip, row[width:])):
            raise InputError(f"{where} has {len(row)} cells, but the others have {width}. Mend or remove it.")
        axis.append(wavelength)
        values.append(np.array([notation.number(row[column], where, column + 1) for column in range(at + 1, width)]))
        if len(axis) > MAX_BANDS or len(axis) * width > MAX_VALUES:
            raise InputError(f"{source} is over the limit of {MAX_BANDS:,} wavelengths or {MAX_VALUES:,} values.")
    return np.array(axis), np.array(values), named, ended


def _header(layout: Layout, width: int) -> Cells:
    """The rows just above the numbers that have a cell over them. Anything higher is a preamble."""
    at, header = layout.axis_column or 0, list[list[str]]()
    for row in reversed(layout.head[: layout.start]):
        if not any(row) or (not header and re.fullmatch(r"[-=_ ]+", "".join(row))):
            continue
        if len(row) < width or any(row[width:]) or not any(row[at + 1 :]) or row[0].startswith(">>>>>"):
            break
        if width == at + 2 and key(row[at]) not in _NAMED and not AXIS_NAME.search(row[at]) and header:
            break  # with one spectrum, each `setting, value` of a preamble is as wide as a header
        header.insert(0, row[:width])
    return header


def _measurement(titles: list[str], spectra: list[int]) -> tuple[int, Stated] | None:
    """The result, where the columns are the steps of one measurement: sample, dark, white, transmittance."""
    steps: dict[str, list[int]] = {"reference": [], "raw": [], "result": []}
    for column in spectra:
        title = key(titles[column])
        if _REFERENCE.fullmatch(title) or _RAW.fullmatch(title):
            steps["raw" if _RAW.fullmatch(title) else "reference"].append(column)
        elif _PROCESSED.fullmatch(title) or signal_in(title).signal:
            steps["result"].append(column)
        else:
            return None
    if len(steps["raw"]) > 1 or len(steps["reference"]) > 2 or not (steps["raw"] or steps["reference"]):
        return None
    if len(steps["result"]) == 1:
        return steps["result"][0], signal_in(titles[steps["result"][0]])
    if steps["raw"] and not steps["result"]:
        raw = steps["raw"][0]
        return raw, Stated(Signal.COUNTS) if steps["reference"] else signal_in(titles[raw])
    return None


def _named_rows(header: Cells, at: int, spectra: list[int]) -> dict[str, Array]:
    """The row that begins with the axis's own name holds the samples' names."""
    columns: dict[str, Array] = {}
    for number, row in enumerate(header, 1):
        name = "name" if not row[at] or AXIS_NAME.search(row[at]) else row[at]
        columns[f"{name} {number}" if name in columns else name] = texts(row[column] for column in spectra)
    return columns
