"""What items really were: captured under a label, or found out later."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from spectrasort.errors import InputError, some
from spectrasort.journal import lots
from spectrasort.journal.items import WELL_LIT
from spectrasort.text import find, key

RECENT_HOURS = 24


def attach(journal: sqlite3.Connection, truths: Mapping[int, str], source: str) -> None:
    """A label replaces the item's earlier one."""
    rows = [(item, truth, source, time.time()) for item, truth in truths.items()]
    journal.executemany("INSERT OR REPLACE INTO labels VALUES (?, ?, ?, ?)", rows)


def recent(journal: sqlite3.Connection, model: str | None) -> dict[int, str]:
    """The well-lit items that passed under this model and were labelled in the last day."""
    rows = journal.execute(
        "SELECT id, truth FROM labels JOIN items ON id = labels.item JOIN spectra ON spectra.item = id "
        "JOIN setups ON setups.run = items.run AND number = setup WHERE source IN ('capture', 'late') AND given > ? "
        f"AND model IS ? AND {WELL_LIT}",
        (time.time() - 3600 * RECENT_HOURS, model),
    )
    return dict(rows.fetchall())


def forget(journal: sqlite3.Connection, model: str | None) -> int:
    """Drop the labels of recent captures. The items' records stay."""
    items = [(item,) for item in recent(journal, model)]
    return journal.executemany("DELETE FROM labels WHERE item = ? AND source = 'capture'", items).rowcount


def read_labels(journal: sqlite3.Connection, path: Path) -> dict[int, str]:
    """From a table with `label`, and `item` or else `lot`, `lane` and `position`. Any fault refuses the whole."""
    from spectrasort.spectra.side_table import named_rows

    rows = [{key(name): cell for name, cell in row.items()} for row in named_rows(path)]
    columns = set(rows[0]) if rows else set()
    if "label" not in columns or not ("item" in columns or {"lot", "lane", "position"} <= columns):
        raise InputError(
            f"{path} needs rows under the columns `label` and `item`, or `label`, `lot`, `lane` and `position`."
        )
    if "item" in columns:
        found = [(_whole(row["item"], "item", path), row["label"]) for row in rows if row["label"]]
        if absent := [n for n, _ in found if not journal.execute("SELECT 1 FROM items WHERE id = ?", [n]).fetchone()]:
            raise InputError(f"{path}: the journal has no item {some(absent)}.")
    else:
        by_lane = defaultdict(list)
        for row in rows:
            by_lane[key(row["lot"]), key(row["lane"])].append((_whole(row["position"], "position", path), row["label"]))
        found = [pair for place, given in by_lane.items() for pair in _in_lane(journal, *place, given, path)]
    truths: dict[int, str] = {}
    for item, truth in found:
        if key(truths.setdefault(item, truth)) != key(truth):
            raise InputError(f'{path} calls one item (number {item}) both "{truths[item]}" and "{truth}". Keep one.')
    return truths


def _whole(cell: str, column: str, path: Path) -> int:
    if not (digits := cell.removesuffix(".0")).isdecimal() or not 0 < int(digits[:30]) < lots.NO_END:
        raise InputError(f'{path}: the {column} "{cell}" is not a whole number from 1 on.')
    return int(digits)


def _in_lane(
    journal: sqlite3.Connection, lot: str, lane: str, given: list[tuple[int, str]], path: Path
) -> list[tuple[int, str]]:
    """A position names an item only if the lane held just what the journal says, up to there."""
    bounds, last = lots.span(journal, lot), max(given)[0]
    names = [name for (name,) in journal.execute("SELECT DISTINCT lane FROM items WHERE id BETWEEN ? AND ?", bounds)]
    if (name := find(lane, names)) is None:
        raise InputError(f'{path}: no item of lot "{lot}" went to "{lane}". Its lanes are: {some(names) or "none"}.')
    items = journal.execute(
        "SELECT id, verdict IN ('crowded', 'fault') FROM items WHERE id BETWEEN ? AND ? AND lane = ? ORDER BY id",
        (*bounds, name),
    ).fetchall()
    place = f'{path}: lane "{name}" of lot "{lot}"'
    if last > len(items):
        raise InputError(f"{place} has {len(items)} items in the journal, so there is no position {last}.")
    doubts = [item for item, doubtful in items[: last - 1] if doubtful]
    doubts += [gap["first"] for gap in lots.gaps(journal, bounds[0], items[last - 1][0])]
    if doubts and last < len(items):  # if the table ends where the journal does, the counts agree
        sure = sum(item < min(doubts) for item, _ in items)
        raise InputError(
            f"{place} may hold items that the journal does not, after position {sure}. Label only up to there, or list "
            f"every position to show that the lane holds {len(items)}. A row's label may be empty."
        )
    return [(items[position - 1][0], truth) for position, truth in given if truth]
