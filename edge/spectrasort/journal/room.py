"""Keeping the journal under its size. Labelled items, and those held for a late label, are never dropped."""

import sqlite3
import time

from spectrasort.line.config import JournalSettings

_AT_ONCE = 500
_ROUNDS = 20
_WITH_SPECTRA = 0.02  # the newest share of items keeps its spectra, for adapting, while older records can go
_UNLABELLED = "NOT EXISTS (SELECT 1 FROM labels WHERE labels.item = {})"


def make_room(database: sqlite3.Connection, settings: JournalSettings) -> bool:
    """Drops old spectra, and then old records. False if it is over its size and nothing may go."""
    held_since = time.time() - 86400 * settings.hold_days
    for _ in range(_ROUNDS):
        if _used_bytes(database) <= settings.most_mb * 1e6:
            break
        if not (_drop_spectra(database, held_since) or _drop_records(database, held_since)):
            return False
    return True


def _used_bytes(database: sqlite3.Connection) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)


def _oldest(table: str, column: str) -> str:
    return f"SELECT {column} FROM {table} WHERE {_UNLABELLED.format(f'{table}.{column}')} ORDER BY 1 LIMIT {_AT_ONCE}"


def _drop_spectra(database: sqlite3.Connection, held_since: float) -> int:
    first, last = database.execute(f"SELECT ({_oldest('items', 'id')}), (SELECT max(id) FROM items)").fetchone()
    return database.execute(
        f"DELETE FROM spectra WHERE item IN ({_oldest('spectra', 'item')}) AND item < ? "
        "AND coalesce((SELECT time FROM items WHERE id = item), 0) <= ?",
        (last - _WITH_SPECTRA * (last - first) if first else 0, held_since),
    ).rowcount


def _drop_records(database: sqlite3.Connection, held_since: float) -> int:
    """Everything unlabelled up to some item. One gap, from the first item on, says how far that has gone."""
    upto, run, when = database.execute(
        f"SELECT max(id), run, time FROM items WHERE id IN ({_oldest('items', 'id')}) AND time <= ? "
        "AND id < (SELECT max(id) FROM items)",
        (held_since,),
    ).fetchone()
    if upto is None:
        return 0
    database.execute(f"DELETE FROM spectra WHERE item <= ? AND {_UNLABELLED.format('spectra.item')}", (upto,))
    database.execute("DELETE FROM gaps WHERE first + coalesce(count, 1) - 1 <= ?", (upto,))
    database.execute("INSERT INTO gaps VALUES (?, ?, 1, ?, 'dropped to make room')", (run, when, upto))
    database.execute("DELETE FROM events WHERE time < ? AND run <= ?", (when, run))
    # A setup's references are most of its size. Its row stays, since labelled items may name it.
    database.execute(
        "UPDATE setups SET refs = '{}' "
        "WHERE (run, number) < (SELECT run, setup FROM items WHERE id = ?) AND refs != '{}'",
        (upto,),
    )
    return database.execute(f"DELETE FROM items WHERE id <= ? AND {_UNLABELLED.format('items.id')}", (upto,)).rowcount
