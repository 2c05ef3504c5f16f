"""Reading any file or folder of spectra as one table, whole or a part at a time."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from spectrasort.errors import InputError, some
from spectrasort.spectra.folder import Entry, entries, listed
from spectrasort.spectra.formats import Source
from spectrasort.spectra.formats.words import Stated, one_signal, signal_in
from spectrasort.spectra.groups import grouped_by_cube, grouped_by_file
from spectrasort.spectra.merge import alike, merge
from spectrasort.spectra.merge import trim as trimmed
from spectrasort.spectra.side_table import SideTable
from spectrasort.spectra.signal import Signal, Unit
from spectrasort.spectra.spectra import Array, Spectra
from spectrasort.text import find, key, unify

Paths = str | PathLike[str] | Sequence[str | PathLike[str]]

log = logging.getLogger(__name__)


def read_spectra(
    path: Paths,
    *,
    unit: Unit | str | None = None,
    label: str | None = None,
    group: str | None = None,
    labels: str | PathLike[str] | None = None,
    trim: bool = True,
    quiet: bool = False,
) -> Spectra:
    """Read a file, a folder or a list of them.

    `label` and `group` name other columns to use as those, `labels` is a side table, and `unit` is that of the axis.
    `trim` drops dead bands at the ends; leave it off for spectra that a model will pick its own bands from.
    What was done is in the result's `notes`, and is logged unless `quiet`.
    """
    paths = [Path(path)] if isinstance(path, str | PathLike) else list(map(Path, path))
    whole = merge(_parts(paths, unit, Path(labels) if labels else None), some(paths, 3) or "An empty list")
    whole = _assign(trimmed(whole) if trim else whole, label, group)
    whole = replace(whole, labels=_unified(whole.labels), groups=_unified(whole.groups))
    whole = grouped_by_cube(grouped_by_file(whole))
    if not quiet:
        report(whole.source, whole.notes)
    return whole


def read_parts(path: Path, *, unit: Unit | str | None = None) -> Iterator[Spectra]:
    """The table in consecutive parts, untrimmed. Delimited rows take memory that does not grow with the file."""
    told: set[str] = set()
    for part in alike(_parts([path], unit, None)):
        report(path, [note for note in part.notes if note not in told])
        told.update(part.notes)
        yield _assign(part, None, None)


def sources(paths: Sequence[Path]) -> list[Path]:
    """Every file that reading these would open."""
    return [
        file
        for path in paths
        for file in ([e.path for e in entries(path)[0]] if path.is_dir() else [Source.named(path).path])
    ]


def report(source: object, notes: Sequence[str]) -> None:
    for note in notes:
        log.warning("%s: %s.", source, note)


def _parts(paths: Sequence[Path], unit: Unit | str | None, labels: Path | None) -> Iterator[Spectra]:
    if unit and unit not in list(Unit):
        raise InputError(f"The unit {unit} is not one of {some(list(Unit))}.")
    if len(paths) == 1 and not paths[0].is_dir() and not labels:
        yield from _file(Source.named(paths[0]), Unit(unit) if unit else None)
        return
    files, described, notes = _gather(paths, labels)
    names = dict.fromkeys(name for row in described for name, cell in row.items() if cell)
    for entry, row in zip(files, described, strict=True):
        for part in _file(Source.named(entry.path), Unit(unit) if unit else None):
            columns = part.metadata
            for name in names:
                own = columns.get(name := find(name, columns) or name, np.full(len(part), "", object))
                given = row.get(find(name, row) or name, "")
                columns[name] = np.where(own == "", given, own)
            word, numbers = ("row", range(1, len(part) + 1)) if part.lines is None else (part.place, part.lines)
            places = [f"{entry.name} ({word} {number})" for number in numbers] if len(part) > 1 else [entry.name]
            yield _with_signal(replace(part, lines=np.array(places, object), place="file", notes=(*notes, *part.notes)))
            notes = []


def _gather(paths: Sequence[Path], labels: Path | None) -> tuple[list[Entry], list[dict[str, str]], list[str]]:
    """Each file, the columns that its folder or a side table gives it, and notes."""
    files, rows, notes = list[Entry](), list[dict[str, str]](), list[str]()
    for path in paths:
        found, passed_over = entries(path) if path.is_dir() else ([Entry(path, str(path))], [])
        side = None if not path.is_dir() else SideTable.among(found)
        found = [e for e in found if e.path != side and not (labels and e.path.resolve() == labels.resolve())]
        if not found and path.is_dir():
            raise InputError(f"{path} holds no files of spectra.")
        table = SideTable.read(side, found) if side and not labels else None
        notes += [*listed(passed_over, "passed over"), *(table.notes if table else ())]
        several = path.is_dir() and len(paths) > 1
        for entry in found:
            row = {"label": entry.label or (path.resolve().name if several and not side else ""), "group": entry.group}
            files.append(replace(entry, name=f"{path.name}/{entry.name}") if several else entry)
            rows.append(_overlay(row, table.row(entry) if table else {}) | {"file": files[-1].name})
    if not files:
        raise InputError("No file of spectra was named.")
    if labels:
        table = SideTable.read(labels, files)
        rows = [_overlay(row, table.row(entry)) for entry, row in zip(files, rows, strict=True)]
        notes += table.notes
    return files, rows, notes


def _overlay(row: dict[str, str], given: dict[str, str]) -> dict[str, str]:
    return row | {find(name, row) or name: cell for name, cell in given.items() if cell}


def _file(source: Source, unit: Unit | None) -> Iterator[Spectra]:
    stated: set[Stated] = set()
    for part in source.read():
        spectra = _with_signal(part.spectra(source, unit))
        stated.add(Stated(spectra.signal, spectra.percent))
        signal, percent = one_signal(stated, source)
        yield replace(spectra, signal=signal, percent=percent)


def _with_signal(spectra: Spectra) -> Spectra:
    """With a `signal` column taken as the signal."""
    if (name := find("signal", spectra.metadata)) is None:
        return spectra
    metadata = dict(spectra.metadata)
    said = {word: signal_in(word) for word in set(map(key, set(metadata.pop(name)))) - {""}}
    if unknown := sorted(word for word, stated in said.items() if not stated.signal):
        raise InputError(f"{spectra.source}: the signal column says {some(unknown)}. Use one of {some(list(Signal))}.")
    signal, percent = one_signal({*said.values(), Stated(spectra.signal, spectra.percent)}, spectra.source)
    return replace(spectra, metadata=metadata, signal=signal, percent=percent)


def _assign(spectra: Spectra, label: str | None, group: str | None) -> Spectra:
    """With two of the named columns as labels and groups."""
    taken = {}
    for usual, chosen in (("label", label), ("group", group)):
        taken[usual] = find(chosen or usual, spectra.metadata)
        if chosen and not taken[usual]:
            names = some(list(spectra.metadata)) or "none"
            raise InputError(f'{spectra.source} has no column "{chosen}". Its named columns are: {names}.')
    labels, groups = (spectra.metadata[name] if name else None for name in taken.values())
    metadata = {name: cells for name, cells in spectra.metadata.items() if name not in taken.values()}
    return replace(spectra, labels=labels, groups=groups, metadata=metadata)


def _unified(column: Array | None) -> Array | None:
    """One spelling for each name. A column with nothing in it is no column."""
    return None if column is None or not any(column) else np.array(unify(column.tolist()), object)
