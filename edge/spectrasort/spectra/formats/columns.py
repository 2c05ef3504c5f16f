"""Delimited text with the wavelengths down a column: a turned table, or one measurement from an instrument."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from spectrasort.errors import InputError, some
from spectrasort.spectra.formats import Source
from spectrasort.spectra.formats.layout import Cells, Layout, band, scale_of, split
from spectrasort.spectra.formats.part import MAX_BANDS, MAX_VALUES, Part, texts
from spectrasort.spectra.formats.preamble import Preamble
from spectrasort.spectra.formats.words import AXIS_NAME, Stated, is_summary, one_signal, scale_in, signal_in
from spectrasort.spectra.signal import Signal
from spectrasort.spectra.spectra import Array
from spectrasort.text import key

_REFERENCE = re.compile(r"(?:d|r|dark|ref|reference|white|background)(?: signal| spectrum| counts)? ?(?:[(\[].*)?")
_PROCESSED = re.compile(r"(?:p|processed|irradiance|absolute irradiance) ?(?:[(\[].*)?")
_RAW = re.compile(r"(?:s|sample|scope|raw|intensity|intensities)(?: signal| counts)? ?(?:[(\[].*)?")
_OTHER_AXIS = re.compile(r"wave ?(?:length|number)|pixel\b", re.I)
_NAMED = {"label", "group", "signal"}


def read_columns(lines: Iterator[str], layout: Layout, source: Source, place: str) -> Iterator[Part]:
    body, preamble = _Body(layout, source, place), Preamble(layout.head[: layout.start], source)
    body.read(lines)
    if len(body.axis) < preamble.points and not body.has_end_marker:
        raise source.cut_short(f"{preamble.points} wavelengths, and it holds {len(body.axis)}")
    at, axis, header = body.at, np.array(body.axis), body.header()
    values = dict(zip(body.numeric, np.array(body.values).T, strict=True))
    titles = [" ".join(filter(None, (row[column] for row in header))) for column in range(body.width)]
    is_table = any(key(row[at]) in _NAMED for row in header)
    spectra = [
        column
        for column, own in values.items()
        if (titles[column] or np.isfinite(own).any())
        and not (np.array_equal(own, axis) or (column < at and (np.diff(own) == 1).all()))  # a second axis, a row count
        and (is_table or not _OTHER_AXIS.match(titles[column]))
    ]
    spectra = [column for column in spectra if not is_summary(key(titles[column]), titles[column - 1])] or spectra
    if not spectra:
        raise InputError(f"{source} has wavelengths but no values beside them.")
    unread = [title for column, title in enumerate(titles) if title and column not in (at, *spectra)]
    notes = (f"passed over the columns {some(unread)}",) if unread else ()
    if not is_table and (measured := _measurement(titles, spectra)):
        spectra, stated, columns = [measured[0]], measured[1], {}
    else:
        stated = Stated() if is_table else one_signal({signal_in(titles[column]) for column in spectra}, source)
        columns = _named_rows(header, at, spectra) if is_table or len(spectra) > 1 else {}
    scales = [scale_of((row[at] for row in body.sample), str(source)), scale_in(titles[at])]
    yield Part(
        np.array([values[column] for column in spectra]),
        axis,
        next((scale for scale in scales if scale.unit), preamble.scale),
        stated if stated.signal else preamble.stated,
        columns,
        np.array(spectra) + 1,
        "column",
        notes,
    )


class _Body:
    """The rows that begin with a wavelength, and the named rows around them."""

    def __init__(self, layout: Layout, source: Source, place: str) -> None:
        self.layout, self.place, self.at = layout, f"{source}, {place}", layout.axis_column or 0
        self.sample = [row for row in layout.head[layout.start :][:20] if self._wavelength(row) is not None]
        self.width = 1 + max(column for row in self.sample for column, cell in enumerate(row) if cell)
        self.numeric = [
            column
            for column in range(self.width)
            if column != self.at
            and any(layout.notation.reads(cell) for row in self.sample for cell in row[column:][:1])
        ]
        self.axis, self.values, self.below, self.has_end_marker = list[float](), list[Array](), list[list[str]](), False

    def read(self, lines: Iterator[str]) -> None:
        layout, at, width, stray, above = self.layout, self.at, self.width, None, ""
        for number, row in enumerate(split(islice(lines, layout.start, None), layout.delimiter), layout.start + 1):
            if (wavelength := self._wavelength(row)) is None:
                if not any(map(str.strip, row)) or row[0].startswith("# "):
                    continue
                if row[0].startswith(">>>>>"):  # Ocean's, in any language; calibration data may follow it
                    self.has_end_marker = True
                    return
                stray = stray or self._no_wavelength(row, number)
                if len(row) >= width and self._has_lost_its_wavelength(row):
                    raise stray
                if len(row) >= width and (key(row[at]) in _NAMED or (width > 2 and any(row[at + 1 :]))):
                    self.below += [[cell.strip() for cell in row[:width]]] * (not is_summary(key(row[at]), above))
                    above = row[at]
                continue
            if stray:  # only now is it known not to be a footer
                raise stray
            if len(row) != width and (len(row) <= max(self.numeric) or any(map(str.strip, row[width:]))):
                raise InputError(f"{self.place} {number} has {len(row)} cells, not {width}. Mend or remove it.")
            self.axis.append(wavelength)
            self.values.append(np.array(layout.notation.numbers(row, self.numeric, f"{self.place} {number}")))
            if len(self.axis) > MAX_BANDS or len(self.axis) * width > MAX_VALUES:
                raise InputError(
                    f"{self.place} {number} is past the limit of {MAX_BANDS:,} wavelengths or {MAX_VALUES:,} values."
                )

    def header(self) -> Cells:
        """The rows just above the numbers that are as wide, and the named rows below. Higher ones are a preamble."""
        at, width, header = self.at, self.width, list[list[str]]()
        for index in reversed(range(self.layout.start)):
            row = self.layout.head[index]
            if not any(row) or (not header and re.fullmatch(r"[-=_ ]+", "".join(row))):
                continue
            if len(row) < width or any(row[width:]) or not any(row[column] for column in self.numeric):
                break
            if width == 2 and header and key(row[at]) not in _NAMED and not AXIS_NAME.search(row[at]):
                break  # with one spectrum, each `setting, value` of a preamble is as wide as a header
            header.insert(0, row[:width])
            if len(header) == 2 and self._has_lost_its_wavelength(header[1]):
                raise self._no_wavelength(header[1], self.layout.start)
        return header + self.below

    def _wavelength(self, row: list[str]) -> float | None:
        return band(row[self.at].strip(), self.layout.notation) if len(row) > self.at else None

    def _has_lost_its_wavelength(self, row: list[str]) -> bool:
        """Values beside a gap or a damaged number, not beside a name."""
        cell, reads = row[self.at].strip(), self.layout.notation.reads
        is_name = not reads(cell) and not re.search(r"\d\d\d", cell)
        return not is_name and all(row[column] and reads(row[column]) for column in self.numeric)

    def _no_wavelength(self, row: list[str], number: int) -> InputError:
        line = self.layout.delimiter.join(row)[:40]
        return InputError(f'{self.place} {number}: "{line}" has no wavelength. Mend or remove it.')


def _measurement(titles: list[str], spectra: list[int]) -> tuple[int, Stated] | None:
    """The result, where the columns are the steps of one measurement: sample, dark, white, transmittance."""
    references, raw, results, others = (list[int]() for _ in range(4))
    for column in spectra:
        title = key(titles[column])
        if _REFERENCE.fullmatch(title) or _RAW.fullmatch(title):
            (raw if _RAW.fullmatch(title) else references).append(column)
        else:
            (results if _PROCESSED.fullmatch(title) or signal_in(title).signal else others).append(column)
    # Samples may be named `dark` or `white` too, so it takes more than one such name to make a measurement.
    is_plain = not others and (references or len(raw) == 1)
    if not (is_plain or (raw and references)) or len(references) > 2 or len(raw) > 2 or len(results + others) > 1:
        return None
    if results or others:
        return (result := (results + others)[0]), signal_in(titles[result])
    if not raw:
        return None
    return raw[-1], Stated(Signal.COUNTS) if references else signal_in(titles[raw[-1]])


def _named_rows(header: Cells, at: int, spectra: list[int]) -> dict[str, Array]:
    """The row that begins with the axis's own name holds the samples' names."""
    columns: dict[str, Array] = {}
    for number, row in enumerate(header, 1):
        name = "name" if not row[at] or AXIS_NAME.search(row[at]) else row[at]
        columns[f"{name} {number}" if name in columns else name] = texts(row[column] for column in spectra)
    return columns
