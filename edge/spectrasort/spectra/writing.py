"""Writing the standard table."""

import csv
import gzip
import io
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from spectrasort.errors import InputError
from spectrasort.files import as_cell, atomic_write
from spectrasort.spectra.formats import Source
from spectrasort.spectra.signal import LEAST_PERCENT, Unit
from spectrasort.spectra.spectra import Spectra
from spectrasort.text import key


def check_table_name(path: Path) -> None:
    if Source(path).format != "delimited":
        raise InputError(f"{path}: the table is written as text. End its name in .csv, .tsv or .csv.gz.")


def write_table(spectra: Spectra, path: Path) -> None:
    """`label`, `group`, `signal`, other named columns, then the wavelengths. Values read back exactly."""
    write_parts([spectra], path)


def write_parts(parts: Iterable[Spectra], path: Path) -> int:
    """Parts of one table, which share their columns. Returns the number of rows."""
    name, count, signal = path.name.lower(), 0, ""
    with atomic_write(path) as file, gzip.open(file, "wb", 3) if name.endswith(".gz") else nullcontext(file) as stream:
        text = io.TextIOWrapper(stream, "utf-8", newline="")
        writer = csv.writer(text, delimiter="\t" if ".tsv" in name else ",", lineterminator="\n")
        for part in parts:
            columns = _named_columns(part, signal := signal or _signal(part))
            if not count:
                unit = "" if part.unit is Unit.NM else f" {part.unit}"
                bands = [repr(wavelength).removesuffix(".0") + unit for wavelength in part.wavelengths.tolist()]
                writer.writerow([*map(as_cell, columns), *bands])
            for *cells, values in zip(*columns.values(), part.values, strict=True):
                writer.writerow([*map(as_cell, cells), *values.tolist()])
            count += len(part)
        text.detach()
    return count


def _signal(spectra: Spectra) -> str:
    """Percent is stated only where the values do not show it themselves."""
    hidden = spectra.percent and not np.nanmedian(spectra.values) >= LEAST_PERCENT
    return f"{spectra.signal or ''}{' %' if hidden else ''}"


def _named_columns(spectra: Spectra, signal: str) -> dict[str, Iterable[str]]:
    blank = [""] * len(spectra)
    columns: dict[str, Iterable[str]] = {
        "label": blank if spectra.labels is None else spectra.labels,
        "group": blank if spectra.groups is None else spectra.groups,
        "signal": [signal] * len(spectra),
    }
    return columns | {
        f"former {name}" if key(name) in columns else name: cells for name, cells in spectra.metadata.items()
    }


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
