"""A table beside some files that gives each one's label, group and other columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from spectrasort.errors import InputError, some
from spectrasort.files import from_cell
from spectrasort.spectra.folder import Entry, listed
from spectrasort.spectra.formats import Source, failures
from spectrasort.spectra.formats.layout import bands_in, split
from spectrasort.spectra.formats.numbers import Notation
from spectrasort.spectra.formats.part import MIN_BANDS
from spectrasort.text import decode, key

_FILE_COLUMNS = ("file", "filename", "file name", "file_name", "path", "cube")
_KNOWN = {*_FILE_COLUMNS, "label", "group", "object"}
_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")
_NAMES = ("labels", "metadata")
_HEADER_LINES = 20
_MOST_GUESSED_BYTES = 8 << 20

Row = dict[str, str]


@dataclass(frozen=True)
class SideTable:
    path: Path
    rows: dict[str, list[Row]]
    """By the name of the entry that they describe."""
    notes: Sequence[str]

    @staticmethod
    def read(path: Path, files: Sequence[Entry], aliases: Mapping[str, str] | None = None) -> SideTable:
        """The column that names the files is the one whose cells do: with or without their folder and suffix."""
        rows, by_spelling = named_rows(path), _spellings(files, aliases or {})
        hits = Counter(name for row in rows for name, cell in row.items() if _spelling(cell) in by_spelling)
        named = [name for name in rows[0] if key(name) in _FILE_COLUMNS] if rows else []
        column = next(iter(named), None) or max(hits, key=hits.__getitem__, default=None)
        if not named and len(files) == 1 and rows and "object" in map(key, rows[0]):
            return SideTable(path, {files[0].name: rows}, ())
        if column is None or not hits[column]:
            raise InputError(f"{path} names none of the files, such as {files[0].name}. Give it a `file` column.")
        found: dict[str, list[Row]] = {}
        absent = []
        for row in rows:
            matches = by_spelling.get(_spelling(cell := row.pop(column)), [])
            if len(matches) > 1:
                raise InputError(f'{path}: "{cell}" may be {some(matches)}. Write the folder and the suffix too.')
            if matches:
                found.setdefault(matches[0], []).append(row)
            else:
                absent.append(cell)
        unnamed = (entry.name for entry in files if entry.name not in found)
        return SideTable(
            path,
            found,
            [*listed(absent, f"{path.name} names the absent"), *listed(unnamed, f"{path.name} has no row for")],
        )

    @staticmethod
    def among(files: Sequence[Entry]) -> Path | None:
        """The file at the top of a folder that is a side table, by its name or by its header."""
        tops = [entry.path for entry in files if "/" not in entry.name and entry.path.suffix.lower() in _SUFFIXES]
        names = _spellings(files, {})
        found = [path for path in tops if _looks_like_one(path, names, len(tops))]
        if len(found) > 1:
            raise InputError(f"{some(found)} each look like the table of labels. Keep one of them in the folder.")
        return next(iter(found), None)

    def row(self, entry: Entry) -> Row:
        first, *others = self.rows.get(entry.name, [{}])
        if any(list(map(key, other.values())) != list(map(key, first.values())) for other in others):
            raise InputError(f"{self.path} has rows for {entry.name} that disagree. Keep one.")
        return first


def _looks_like_one(path: Path, names: Mapping[str, object], neighbours: int) -> bool:
    if path.stem.lower() in _NAMES:
        return True
    # Among thousands of spectra, only a likely first line is worth a second reading.
    with path.open("rb") as stream:
        if (
            neighbours > 50
            and path.suffix.lower() != ".xlsx"
            and not re.search(rb"(?i)label|file\s*(name)?[\"]?[,;\t]", stream.readline(200))
        ):
            return False
    try:
        rows = named_rows(path) if path.stat().st_size <= _MOST_GUESSED_BYTES else []
    except InputError:
        return False
    if not rows or len(rows[0]) < 2 or len(bands_in(list(rows[0]), Notation())) >= MIN_BANDS:
        return False
    if "label" in map(key, list(rows[0])[1:]):  # a table with its spectra in columns has `label` first
        return True
    columns = ([row[name] for row in rows] for name in rows[0])
    return any(
        sum(_spelling(cell) in names and not cell.isdigit() for cell in cells) > len(rows) / 2 for cells in columns
    )


def named_rows(path: Path) -> list[Row]:
    source = Source.named(path)
    with failures(source):
        if source.format == "spreadsheet":
            from spectrasort.spectra.formats.spreadsheet import sheets

            cells = next((rows for _, rows in sheets(source) if rows), [])
        else:
            lines = decode(source.content(), source).replace("\0", "").splitlines(keepends=True)
            delimiter = max("\t;,|", key=lambda mark: sum(mark in line for line in lines[:200]))
            cells = list(split(lines, delimiter))
    cells = [[from_cell(cell.strip()) for cell in row] for row in cells if sum(map(bool, row))]
    titled = [index for index, row in enumerate(cells[:_HEADER_LINES]) if _KNOWN & set(map(key, row))]
    wide = [index for index, row in enumerate(cells) if sum(map(bool, row)) > 1]
    header, *rows = cells[[*titled, *wide, 0][0] :] or [[]]
    return [{name: (row + [""] * len(header))[column] for column, name in enumerate(header) if name} for row in rows]


def _spelling(name: str) -> str:
    return key(name.replace("\\", "/")).removeprefix("./")


def _spellings(files: Sequence[Entry], aliases: Mapping[str, str]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for entry in files:
        path = PurePosixPath(entry.name)
        forms = (path, path.with_name(aliases.get(entry.name, path.name)))
        spelt = (name for form in forms for name in (form, form.with_suffix(""), form.name, form.stem))
        for spelling in {_spelling(str(name)) for name in spelt}:
            names.setdefault(spelling, []).append(entry.name)
    return names | {_spelling(entry.name): [entry.name] for entry in files}
