"""A cube or a folder of them, each with its references and labels, to one table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spectrasort.cubes.envi import Cube, open_cube
from spectrasort.cubes.extract import Found
from spectrasort.errors import InputError, some
from spectrasort.spectra.folder import Entry, entries
from spectrasort.spectra.formats.part import texts
from spectrasort.spectra.groups import grouped_by_cube, object_group
from spectrasort.spectra.side_table import Row, SideTable
from spectrasort.spectra.spectra import Spectra
from spectrasort.text import find

_REFERENCE = re.compile(r"(white|dark)(?:[ _-]?ref(?:erence)?(?![a-z])|$)", re.I)


@dataclass(frozen=True, eq=False)
class Capture:
    entry: Entry
    cube: Cube
    white: Cube | None
    dark: Cube | None
    rows: Sequence[Row] = ()
    """What a side table says of the cube, or of its objects."""

    @property
    def files(self) -> list[Path]:
        return [path for cube in (self.cube, self.white, self.dark) if cube for path in (cube.header, cube.data)]


def captures(
    path: Path, white: Path | None, dark: Path | None, labels: Path | None = None
) -> tuple[list[Capture], Sequence[str]]:
    """In a folder, and with no `white` given, a raw cube takes the references that lie beside it or above it."""
    given = {kind: open_cube(file) if file else None for kind, file in (("white", white), ("dark", dark))}
    references: list[Entry] = []
    if path.is_dir():
        files = entries(path)[0]
        taken = {cube.header.resolve() for cube in given.values() if cube}
        headers = [
            entry for entry in files if entry.path.suffix.lower() == ".hdr" and entry.path.resolve() not in taken
        ]
        references = [entry for entry in headers if _REFERENCE.match(entry.path.stem.partition(".")[0])]
        cubes = {entry: open_cube(entry.path) for entry in headers if entry not in references}
        if not cubes:
            raise InputError(f"{path} holds no ENVI cubes. Each is a .hdr file beside its data.")
        labels = labels or SideTable.among(files)
    else:
        cube = open_cube(path)
        cubes = {Entry(cube.header, cube.header.name): cube}
    table = (
        SideTable.read(labels, list(cubes), {entry.name: cube.data.name for entry, cube in cubes.items()})
        if labels
        else None
    )
    found = []
    for entry, cube in cubes.items():
        own = {
            kind: given[kind] or (_nearest(kind, entry, references) if cube.is_raw and not white else None)
            for kind in given
        }
        found.append(Capture(entry, cube, own["white"], own["dark"], table.rows.get(entry.name, ()) if table else ()))
    bare = [capture.entry.name for capture in found if not capture.white and capture.cube.is_raw]
    if 0 < len(bare) < len(found):
        raise InputError(f"{path}: {some(bare)} would stay raw counts, unlike the rest. Give each a white reference.")
    return found, table.notes if table else ()


def _nearest(kind: str, entry: Entry, references: Sequence[Entry]) -> Cube | None:
    for folder in entry.path.parents:
        near = [
            other.path
            for other in references
            if other.path.parent == folder and other.path.name.lower().startswith(kind)
        ]
        near = [other for other in near if other.stem.endswith(f"_{entry.path.stem}")] or near
        if len(near) > 1:
            raise InputError(f"{entry.path} could take {some(near)} as its {kind}. Name one with --{kind}.")
        if near:
            return open_cube(near[0])
    return None


def describe(spectra: Spectra, capture: Capture, found: Found, label: str | None) -> Spectra:
    """With labels, groups and the columns that say where each spectrum came from."""
    name, count = capture.entry.name, int(found.objects.max())
    groups_of = (capture.entry.group or object_group(name, index + 1) for index in range(count))
    said = [{"label": label or capture.entry.label, "group": group} for group in groups_of]
    for row in sorted(capture.rows, key=lambda row: bool(row.get(find("object", row) or ""))):
        cells = {find(column, ("label", "group", "object")) or column: cell for column, cell in row.items() if cell}
        number = cells.pop("object", "")
        if number and not (number.isdecimal() and 1 <= int(number) <= count):
            raise InputError(f'The labels name object "{number}" of {name}, which has {count}. Check its picture.')
        for own in [said[int(number) - 1]] if number else said:
            own |= cells
    names = dict.fromkeys(column for own in said for column in own)
    columns = {column: texts(said[owner - 1].get(column, "") for owner in found.owners) for column in names}
    labels, groups = columns.pop("label"), columns.pop("group")
    columns |= {"cube": np.full(len(spectra), name, object)}
    columns |= {column: texts(cells.tolist()) for column, cells in found.places().items()}
    columns |= {"extraction": np.full(len(spectra), str(found.extraction), object)}
    places = texts(f"{owner} of {name}" for owner in found.owners)
    return grouped_by_cube(
        replace(spectra, labels=labels, groups=groups, metadata=columns, lines=places, place="object")
    )
