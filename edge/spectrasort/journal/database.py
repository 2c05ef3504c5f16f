"""The journal's tables."""

import sqlite3
from pathlib import Path

from spectrasort.errors import InputError

FORMAT_VERSION = 1
FILE_NAME = "journal.sqlite"

_TABLES = f"""
BEGIN;
CREATE TABLE runs (id INTEGER PRIMARY KEY, started REAL NOT NULL, ended REAL, config TEXT NOT NULL);
CREATE TABLE setups (
    run INTEGER NOT NULL, number INTEGER NOT NULL, time REAL NOT NULL, model TEXT NOT NULL, variant TEXT NOT NULL,
    instrument TEXT NOT NULL, lanes TEXT NOT NULL, refs TEXT NOT NULL, PRIMARY KEY (run, number)
);
CREATE TABLE items (
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL, setup INTEGER, time REAL NOT NULL, detected_ns INTEGER NOT NULL,
    lane TEXT NOT NULL, verdict TEXT NOT NULL, label TEXT, probability REAL, novelty REAL,
    exposure_start_ns INTEGER, exposure_end_ns INTEGER, decision_us REAL, valve_late_us REAL
);
CREATE TABLE spectra (item INTEGER PRIMARY KEY, spectrum BLOB NOT NULL);
CREATE TABLE gaps (run INTEGER NOT NULL, time REAL NOT NULL, first INTEGER, count INTEGER, reason TEXT NOT NULL);
CREATE TABLE events (run INTEGER NOT NULL, time REAL NOT NULL, kind TEXT NOT NULL, detail TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


def open_for_writing(state: Path) -> sqlite3.Connection:
    """Raises `sqlite3.OperationalError` for trouble that may pass, such as a full disk."""
    path = state / FILE_NAME
    database = sqlite3.connect(path, timeout=1, check_same_thread=False)
    try:
        version = database.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer release. Upgrade spectrasort.")
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;" + ("" if version else _TABLES))
    except (sqlite3.DatabaseError, InputError) as error:
        database.close()
        if isinstance(error, sqlite3.OperationalError | InputError):
            raise
        raise InputError(
            f"{path} is not a journal, or is damaged ({error}). Move it aside to start a new one."
        ) from None
    return database


def open_for_reading(state: Path) -> sqlite3.Connection:
    database = sqlite3.connect(f"{(state / FILE_NAME).absolute().as_uri()}?mode=ro", uri=True)
    database.row_factory = sqlite3.Row
    return database
