"""The journal as tables, written in memory that does not grow with it."""

import csv
import io
import sqlite3
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import BinaryIO

import numpy as np

from spectrasort.errors import InputError
from spectrasort.files import as_cell
from spectrasort.journal.items import Places, Selection, with_spectra
from spectrasort.spectra.spectra import Spectra

_AS_STORED = ("mode", "verdict", "probability", "novelty", "model", "variant", "decision_us", "valve_late_us")
_HEADER = ("item", "time", "lot", "lane", "position", "label", "predicted", *_AS_STORED)


def write_records(journal: sqlite3.Connection, selection: Selection, stream: BinaryIO) -> int:
    """One row an item. With its `label` column filled in, `journal label` reads it back."""
    text, places, count = io.TextIOWrapper(stream, "utf-8", newline=""), Places(journal), 0
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_HEADER)
    for item in selection.rows(journal):
        lot, position = places.of(item)
        names = [as_cell(name or "") for name in (lot, item["lane"], item["truth"], item["label"])]
        writer.writerow(
            [item["id"], _iso(item["time"]), *names[:2], position, *names[2:], *map(item.__getitem__, _AS_STORED)]
        )
        count += 1
    text.detach()
    return count


def spectra_parts(journal: sqlite3.Connection, selection: Selection) -> Iterator[Spectra]:
    """Parts of one table, with each item's lot and time."""
    places, first = Places(journal), None
    for rows, part in with_spectra(journal, selection):
        first = part if first is None else first
        if (part.signal, part.percent, part.wavelengths.tolist()) != (
            first.signal,
            first.percent,
            first.wavelengths.tolist(),
        ):
            raise InputError(
                f"From item {rows[0]['id']}, at {_iso(rows[0]['time'])}, the spectra have another grid or signal. "
                "Export those before and those after apart, with --until and --since."
            )
        named = {"lot": [places.of(row)[0] or "" for row in rows], "time": [_iso(row["time"]) for row in rows]}
        yield replace(part, metadata={name: np.array(cells, object) for name, cells in named.items()})
    if first is None:
        raise InputError("The journal has no such spectra.")


def _iso(unix_s: float) -> str:
    return datetime.fromtimestamp(unix_s).astimezone().isoformat(timespec="milliseconds")
