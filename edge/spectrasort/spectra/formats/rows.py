"""Delimited text with one spectrum a row, read a part at a time."""

import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice

import numpy as np
import simdjson

from spectrasort.errors import InputError, some
from spectrasort.files import from_cell
from spectrasort.spectra.folder import listed
from spectrasort.spectra.formats import Source
from spectrasort.spectra.formats.layout import Layout, bands_in, scale_of, split
from spectrasort.spectra.formats.part import Part, texts
from spectrasort.spectra.formats.preamble import Preamble
from spectrasort.spectra.formats.words import is_summary
from spectrasort.text import key

_PART_VALUES = 1 << 18
_PART_ROWS = 4096
_WORD = re.compile(r"[\w.-]+").fullmatch
_UNNAMED_BAND = re.compile(r"|.*\d{3}.*").fullmatch
_QUOTED = re.compile(r'"[^"]*"').fullmatch

_Row = tuple[list[str], memoryview]
"""The cells of the columns that are not bands, and the values as doubles."""


def read_rows(lines: Iterator[str], layout: Layout, source: Source, place: str) -> Iterator[Part]:
    table = _Table(layout, source, place)
    numbered = enumerate(lines, 1)
    *_, (_, header) = islice(numbered, layout.start + 1)
    quick = table.quick_parser()
    rows, numbers, most = list[_Row](), list[int](), min(_PART_VALUES // len(table.bands) + 1, _PART_ROWS)
    name = ""
    for number, line in numbered:
        if line == header:  # files that were joined end to end
            continue
        # A quoted cell may hold line ends, so the careful parser takes further lines as it needs them.
        if row := quick(line) or table.parse(chain([line], (line for _, line in numbered)), number):
            before, name = name, row[0][0] if row[0] else ""
            if is_summary(name, before):
                table.pass_over(number)
                continue
            if len(numbers) == most:
                yield table.part(rows, numbers)
                rows, numbers = [], []
            rows.append(row)
            numbers.append(number)
    if not numbers:
        raise InputError(f"{source} has a header but no spectra.")
    yield table.part(rows, numbers)


class _Table:
    def __init__(self, layout: Layout, source: Source, place: str) -> None:
        self.layout, self.source, self.place = layout, source, place
        self.header = header = layout.head[layout.start]
        self.bands = bands_in(header, layout.notation)
        self.others = [column for column in range(len(header)) if column not in self.bands]
        self.names = {index: name for index, column in enumerate(self.others) if (name := self._name(column))}
        where = f"{source}, {place} {layout.start + 1}"
        if twice := [
            name for name, n in Counter([*self.bands.values(), *map(key, self.names.values())]).items() if n > 1
        ]:
            raise InputError(f"{where} is read as the header, but has {some(twice)} more than once.")
        self.notes: list[str] = []
        for column in (self.others[index] for index in self.names):
            beside = [column + step in self.bands for step in (-1, 1)]
            if layout.notation.reads(header[column]) and (any if header[column] else all)(beside):
                raise InputError(f'{where}: column {column + 1} has "{header[column]}" for its wavelength. Mend it.')
            below = "".join(cell for row in layout.head[layout.start + 1 :][:1] for cell in row[column:][:1])
            if any(beside) and (layout.notation.parse(below) or 0) % 1 and _UNNAMED_BAND(header[column]):
                self.notes.append(f'took column {column + 1}, headed "{header[column]}", as metadata and not as a band')
        preamble = Preamble(layout.head[: layout.start], source)
        self.scale = scale if (scale := scale_of(header, where)).unit else preamble.scale
        self.stated = preamble.stated
        self.needed = max([*self.bands, *(self.others[index] for index in self.names)]) + 1
        self.remarks: list[int] = []

    def _name(self, column: int) -> str:
        """R and pandas leave the column of sample names without a header."""
        filled = any(any(row[column : column + 1]) for row in self.layout.head[self.layout.start + 1 :])
        return from_cell(self.header[column]) or (f"column {column + 1}" if filled else "")

    def quick_parser(self) -> Callable[[str], _Row | None]:
        """Reads an ordinary line, and leaves any other to `parse`.

        The numbers of such a line are also a JSON array, which simdjson reads four times as fast as NumPy or pandas.
        """
        delimiter, comma = self.layout.delimiter, self.layout.notation.decimal == ","
        before, after, size = min(self.bands), len(self.header) - max(self.bands) - 1, 8 * len(self.bands)
        if before + after != len(self.others) or (comma and delimiter == ","):
            return lambda line: None
        mark = re.escape(delimiter)
        leading = re.compile(rf'(?:"([^"]*)"|([^"{mark}]*)){mark}' * before).match
        parse = simdjson.Parser().parse

        def quick(line: str) -> _Row | None:
            if '"' not in line:
                cells = line.split(delimiter, before)
                text = cells.pop()
            elif match := leading(line):
                cells, text = [cell for cell in match.groups() if cell is not None], line[match.end() :]
            else:
                return None
            if after:
                text, *last = text.rsplit(delimiter, after)
                cells += [cell[1:-1] if _QUOTED(cell) else cell for cell in map(str.strip, last)]
                if '"' in line and any('"' in cell for cell in cells):
                    return None
            if "[" in text or (delimiter != "," and ("." if comma else ",") in text):
                return None
            if delimiter != ",":
                text = text.replace(",", ".").replace(delimiter, ",")
            try:
                values = memoryview(parse(f"[{text}]").as_buffer(of_type="d"))  # type: ignore[union-attr]
            except (ValueError, TypeError, RuntimeError):
                return None
            return (cells, values) if values.nbytes == size and len(cells) == before + after else None

        return quick

    def parse(self, lines: Iterator[str], number: int) -> _Row | None:
        """Passes over empty rows and remarks, takes gaps as NaN, and names what it cannot read."""
        row, notation = next(split(lines, self.layout.delimiter), []), self.layout.notation
        filled, where = sum(map(bool, map(str.strip, row))), f"{self.source}, {self.place} {number}"
        if not filled or (row[0].lstrip("\ufeff") == self.header[0] and row[1:] == self.header[1:]):
            return None
        if self._is_remark(row, filled, number):
            self.pass_over(number)
            return None
        if len(row) < self.needed or any(map(str.strip, row[len(self.header) :])):
            raise InputError(f"{where} has {len(row)} cells, but the header has {len(self.header)}. Mend or remove it.")
        if any("\n" in cell and cell.count(self.layout.delimiter) >= len(self.bands) - 1 for cell in row):
            raise InputError(f"{where} opens a quotation mark that takes in the rows below it. Close or remove it.")
        values = notation.numbers(row, self.bands, where, self.header)
        row += [""] * (len(self.header) - len(row))
        return [row[column] for column in self.others], memoryview(array("d", values))

    def pass_over(self, number: int) -> None:
        if len(self.remarks) < _PART_ROWS:
            self.remarks.append(number)

    def _is_remark(self, row: list[str], filled: int, number: int) -> bool:
        """A comment, a footer, or the units under the header."""
        if len(row) < self.needed:  # a lone word or number may be what is left of a row that was cut off
            return row[0].startswith(("#", ">>>>>")) or (len(row) <= 2 and filled == 1 and not _WORD(row[0].strip()))
        units = {row[column] for column in self.bands}
        return number == self.layout.start + 2 and len(units) == 1 and not self.layout.notation.reads(*units)

    def part(self, rows: list[_Row], numbers: list[int]) -> Part:
        columns, values = list(zip(*(row[0] for row in rows), strict=True)), bytearray().join(row[1] for row in rows)
        notes = [*self.notes, *listed(map(str, self.remarks), f"passed over the remark or total on {self.place}")]
        self.remarks = []
        return Part(
            np.frombuffer(values).reshape(len(numbers), -1),
            np.array(list(self.bands.values())),
            self.scale,
            self.stated,
            {name: texts(columns[index]) for index, name in self.names.items()},
            np.array(numbers),
            self.place,
            tuple(notes),
        )
