"""Finding items, with their spectra, and saying why one went where it did."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import Any

import numpy as np

from spectrasort import verdict
from spectrasort.errors import InputError
from spectrasort.journal import lots
from spectrasort.spectra.scale import Scale
from spectrasort.spectra.spectra import Spectra

WELL_LIT = f"verdict IN {tuple(map(str, verdict.WELL_LIT))}"
_PART = 1000
_WHY = {
    "uncertain": "the model was not sure enough that it is {label}",
    "unknown": "its spectrum is unlike those that the model was trained on",
    "saturated": "too much light came through it",
    "dark": "too little light came through it",
    "late": "the decision or the pulse could not be in time",
    "crowded": "it touched another item, or the jet would have caught one",
    "stale": "too few exposures lay wholly inside its time in the beam",
    "fault": "the line could not sort or follow it at that moment",
    "ok": "the model took it for {label}",
}
_WITHHELD = {
    "audit": "it was kept as part of the audit",
    "shadow": "the line was in shadow, so no valve fired",
    "collect": "the line had no model, and was collecting",
    "capture": "it passed during a capture",
    "check": "it passed during a check",
}


@dataclass(frozen=True)
class Selection:
    """Times are Unix seconds."""

    lot: str | None = None
    since: float | None = None
    until: float | None = None
    condition: str = "1"
    """SQL of ours, never a user's."""

    def rows(self, journal: sqlite3.Connection, *, spectra: bool = False) -> sqlite3.Cursor:
        """Each item with its label, if it has one, and its setup's model."""
        first, last = lots.span(journal, self.lot) if self.lot else (0, lots.NO_END)
        return journal.execute(
            f"SELECT items.*, truth, source, model, variant{', spectrum' * spectra} FROM items "
            f"{'JOIN spectra ON spectra.item = id' * spectra} LEFT JOIN labels ON labels.item = id "
            "LEFT JOIN setups ON setups.run = items.run AND number = setup "
            f"WHERE id BETWEEN ? AND ? AND items.time >= ? AND items.time < ? AND {self.condition} ORDER BY id",
            (first, last, self.since or -lots.NO_END, self.until or lots.NO_END),
        )


def with_spectra(journal: sqlite3.Connection, selection: Selection) -> Iterator[tuple[list[sqlite3.Row], Spectra]]:
    """In parts, each from one setup. An item is its own group."""
    for setup, group in groupby(selection.rows(journal, spectra=True), lambda row: (row["run"], row["setup"])):
        (text,) = journal.execute("SELECT scale FROM setups WHERE run = ? AND number = ?", setup).fetchone()
        scale = Scale.model_validate_json(text)
        while rows := list(islice(group, _PART)):
            spectra = scale.spectra(np.array([np.frombuffer(row["spectrum"], "<f4") for row in rows]), "the journal")
            ids = np.array([row["id"] for row in rows])
            yield (
                rows,
                replace(
                    spectra, labels=np.array([row["truth"] or "" for row in rows]), groups=ids, lines=ids, place="item"
                ),
            )


class Places:
    """Each item's lot, and its position among that lot's items in its lane. Ask for items in the order of their ids."""

    def __init__(self, journal: sqlite3.Connection) -> None:
        self._journal, self._counts = journal, Counter[str]()
        self._lot: str | None = None
        self._counted = self._last = -1

    def of(self, item: sqlite3.Row) -> tuple[str | None, int | None]:
        number = item["id"]
        if number > self._last:
            self._enter(number)
        if self._lot is None:
            return None, None
        if number > self._counted + 1:
            between = "SELECT lane, count(*) FROM items WHERE id > ? AND id < ? GROUP BY 1"
            self._counts.update(dict(self._journal.execute(between, (self._counted, number)).fetchall()))
        self._counts[item["lane"]] += 1
        self._counted = number
        return self._lot, self._counts[item["lane"]]

    def _enter(self, number: int) -> None:
        lot = self._journal.execute(
            "SELECT name, first, coalesce(last, ?) AS last FROM lots "
            "WHERE coalesce(last, ?) >= ? ORDER BY rowid LIMIT 1",
            (lots.NO_END, lots.NO_END, number),
        ).fetchone()
        name, first, last = lot or (None, lots.NO_END, lots.NO_END)
        self._lot, self._last = (name, last) if first <= number else (None, first - 1)
        self._counts, self._counted = Counter(), first - 1


def explain(journal: sqlite3.Connection, number: int) -> dict[str, Any]:
    if (item := Selection(condition=f"id = {number:d}").rows(journal).fetchone()) is None:
        lost = [gap["reason"] for gap in lots.gaps(journal, number, number) if gap["count"]]
        raise InputError(f"Item {number} has no record: {lost[0] if lost else 'the line has not come that far'}.")
    lot, position = Places(journal).of(item)
    setup = journal.execute(
        "SELECT * FROM setups WHERE run = ? AND number = ?", (item["run"], item["setup"])
    ).fetchone()
    reasons = [] if item["mode"] == "collect" else [_WHY[item["verdict"]].format(label=item["label"])]
    reasons += [_WITHHELD[item["mode"]]] if item["mode"] in _WITHHELD else []
    dark, white = lots.references_taken(setup) if setup else (None, None)
    return dict(item) | {
        "lot": lot,
        "position": position,
        "why": f"It went to {item['lane']} because {', and '.join(reasons)}.",
        "instrument": setup and setup["instrument"],
        "lanes": setup and json.loads(setup["lanes"]),
        "dark_taken": dark,
        "white_taken": white,
        "has_spectrum": bool(journal.execute("SELECT 1 FROM spectra WHERE item = ?", (number,)).fetchone()),
    }
