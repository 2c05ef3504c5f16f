"""Lots, each a named stretch of items."""

import json
import sqlite3
import time
from collections import Counter
from typing import Any

from spectrasort.errors import InputError, some
from spectrasort.line.messages import ORDINARY
from spectrasort.text import key

NO_END = 2**62
_LISTED, _MOST_EVENTS = 50, 1000


def change(journal: sqlite3.Connection, name: str | None, first: int) -> None:
    """End the open lot before item `first`, and begin `name` there."""
    if name and journal.execute("SELECT 1 FROM lots WHERE key = ?", (key(name),)).fetchone():
        raise InputError(
            f'There has been a lot "{name}" already. Labels find their items by lot, so choose a new name.'
        )
    journal.execute("UPDATE lots SET ended = ?, last = ? WHERE ended IS NULL", (now := time.time(), first - 1))
    if name:
        journal.execute("INSERT INTO lots VALUES (?, ?, ?, NULL, ?, NULL)", (name, key(name), now, first))


def latest(journal: sqlite3.Connection) -> list[dict[str, Any]]:
    return list(
        map(dict, journal.execute("SELECT name, began, ended FROM lots ORDER BY rowid DESC LIMIT ?", [_LISTED]))
    )


def named(journal: sqlite3.Connection, name: str) -> sqlite3.Row:
    lot: sqlite3.Row | None = journal.execute("SELECT * FROM lots WHERE key = ?", (key(name),)).fetchone()
    if lot is None:
        raise InputError(
            f'There is no lot "{name}". The latest are: {some([lot["name"] for lot in latest(journal)]) or "none"}.'
        )
    return lot


def span(journal: sqlite3.Connection, name: str) -> tuple[int, int]:
    """The ids of its first and last items."""
    lot = named(journal, name)
    return lot["first"], NO_END if lot["last"] is None else lot["last"]


def gaps(journal: sqlite3.Connection, first: int, last: int) -> list[sqlite3.Row]:
    return journal.execute(
        "SELECT time, first, count, reason FROM gaps "
        "WHERE first <= ? AND first + coalesce(count, 1) > ? ORDER BY first",
        (last, first),
    ).fetchall()


def report(journal: sqlite3.Connection, name: str) -> dict[str, Any]:
    lot, bounds = named(journal, name), span(journal, name)
    tallies: dict[str, Counter[Any]] = {
        name: Counter() for name in ("lanes", "classes", "fallbacks", "modes", "setups")
    }
    for lane, mode, verdict, label, run, setup, count in journal.execute(
        "SELECT lane, mode, verdict, label, run, setup, count(*) FROM items WHERE id BETWEEN ? AND ? "
        "GROUP BY 1, 2, 3, 4, 5, 6",
        bounds,
    ):
        for tally, value in ("lanes", lane), ("modes", mode), ("setups", (run, setup)):
            tallies[tally][value] += count
        if mode in ORDINARY:
            tallies["classes" if verdict == "ok" else "fallbacks"][label if verdict == "ok" else verdict] += count
    models, references = Counter[tuple[str, str]](), Counter[tuple[str, float | None, float | None]]()
    for run_and_number, count in sorted(tallies.pop("setups").items(), key=str):
        if setup := journal.execute("SELECT * FROM setups WHERE run = ? AND number = ?", run_and_number).fetchone():
            models[setup["model"], setup["variant"]] += count
            references[(setup["instrument"], *references_taken(setup))] += count
    events = journal.execute(
        "SELECT time, kind, detail FROM events WHERE time BETWEEN ? AND ? AND kind IN ('alarm', 'change') LIMIT ?",
        (lot["began"], lot["ended"] or NO_END, _MOST_EVENTS),
    ).fetchall()
    return {
        "lot": lot["name"],
        "began": lot["began"],
        "ended": lot["ended"],
        "items": tallies["lanes"].total(),
        **{name: dict(tally.most_common()) for name, tally in tallies.items()},
        "gaps": list(map(dict, gaps(journal, *bounds))),
        "models": [{"model": model, "variant": variant, "items": n} for (model, variant), n in models.items() if model],
        "references": [
            dict(zip(("instrument", "dark", "white", "items"), (*k, n), strict=True)) for k, n in references.items()
        ],
        **{
            f"{kind}s": [{"time": at, "detail": text} for at, own, text in events if own == kind]
            for kind in ("alarm", "change")
        },
    }


def references_taken(setup: sqlite3.Row) -> tuple[float | None, float | None]:
    """When a setup's dark and white were taken."""
    references = json.loads(setup["refs"])
    dark, white = next(iter(references.get("darks", ())), None), references.get("white")
    return dark and dark["taken"]["unix_s"], white and white["taken"]["unix_s"]
