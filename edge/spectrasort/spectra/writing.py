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
    blank, signal = [""] * len(spectra), str(spectra.signal or "")
    if spectra.percent and not np.nanmedian(spectra.values) >= LEAST_PERCENT:  # else the values show it themselves
        signal += " %"
    columns = {
        "label": blank if spectra.labels is None else spectra.labels,
        "group": blank if spectra.groups is None else spectra.groups,
        "signal": [signal] * len(spectra),
    }
    columns |= {f"former {name}" if key(name) in columns else name: cells for name, cells in spectra.metadata.items()}
    unit = "" if spectra.unit is Unit.NM else f" {spectra.unit}"
    bands = [repr(wavelength).removesuffix(".0") + unit for wavelength in spectra.wavelengths.tolist()]
    name = path.name.lower()
    with atomic_write(path) as file, gzip.open(file, "wb", 3) if name.endswith(".gz") else nullcontext(file) as stream:
        text = io.TextIOWrapper(stream, "utf-8", newline="")
        writer = csv.writer(text, delimiter="\t" if ".tsv" in name else ",", lineterminator="\n")
        writer.writerow([*map(as_cell, columns), *bands])
        for *cells, values in zip(*columns.values(), spectra.values, strict=True):
            writer.writerow([*map(as_cell, cells), *values.tolist()])
        text.detach()


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
