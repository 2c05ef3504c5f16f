"""Excel and OpenDocument workbooks. A sheet is laid out like delimited text, and is read as such."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook

from spectrasort.errors import InputError, some
from spectrasort.spectra.formats import Source
from spectrasort.spectra.formats.delimited import read_lines
from spectrasort.spectra.formats.layout import NoSpectraError
from spectrasort.spectra.formats.part import Part, text
from spectrasort.text import find

MAX_CELLS = 50_000_000
ALL_SHEETS = "all"


def read(source: Source) -> Iterator[Part]:
    found: dict[str, list[Part]] = {}
    for name, rows in sheets(source):
        lines = io.StringIO()
        csv.writer(lines, delimiter="\t", lineterminator="\n").writerows(rows)
        lines.seek(0)
        try:
            found[name] = list(read_lines(lines, Source(source.path, name), "\t", "row"))
        except NoSpectraError:
            continue
    if not found:
        raise NoSpectraError(source)
    if len(found) > 1 and not source.part:
        raise InputError(
            f"{source} has spectra on the sheets {some(list(found))}. "
            f"Name one, as in {source}:{next(iter(found))}, or take them all with {source}:{ALL_SHEETS}."
        )
    for name, parts in found.items():
        for part in parts:
            sheet = {"sheet": np.full(len(part.values), name, object)} if len(found) > 1 else {}
            yield replace(part, columns=part.columns | sheet)


def sheets(source: Source) -> Iterator[tuple[str, list[list[str]]]]:
    """The name and the cells of each sheet that `source` means."""
    if (content := source.content()).startswith(b"PK"):
        _check_size(content, source)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names
        if chosen := find(source.part or "", names):
            names = [chosen]
        elif source.part not in (None, ALL_SHEETS):
            raise InputError(f'{source.path} has no sheet "{source.part}", only {some(names)}.')
        for name in names:
            sheet = book.get_sheet_by_name(name)
            rows = [list(map(text, row)) for row in sheet.to_python(skip_empty_area=False)]
            for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:  # one label beside many rows
                for row in rows[top + 1 : bottom + 1]:
                    row[left : left + 1] = rows[top][left : left + 1]
            yield name, rows
    except CalamineError as error:
        raise InputError(f"{source} cannot be read as a workbook ({error}). Save it again, as xlsx or CSV.") from None


def _check_size(content: bytes, source: Source) -> None:
    """A sheet is held as a full rectangle, so one stray cell far away would take all memory."""
    with source.archive(content) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', member.read(4096))
            if corner:
                columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(corner[1])))
                if columns * int(corner[2]) > MAX_CELLS:
                    raise InputError(
                        f"{source} has a sheet that reaches to {corner[1].decode()}{corner[2].decode()}, "
                        f"and the limit is {MAX_CELLS:,} cells. Delete the unused cells, or save it as CSV."
                    )
