"""The journal's tables."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from spectrasort.errors import InputError, SpectrasortError

FORMAT_VERSION = 1
FILE_NAME = "journal.sqlite"

_TABLES = f"""
BEGIN;
CREATE TABLE runs (id INTEGER PRIMARY KEY, started REAL NOT NULL, ended REAL, config TEXT NOT NULL);
CREATE TABLE setups (
    run INTEGER NOT NULL, number INTEGER NOT NULL, time REAL NOT NULL, model TEXT, variant TEXT,
    instrument TEXT NOT NULL, lanes TEXT NOT NULL, scale TEXT NOT NULL, refs TEXT NOT NULL, PRIMARY KEY (run, number)
);
CREATE TABLE items (
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL, setup INTEGER, time REAL NOT NULL, detected_ns INTEGER NOT NULL,
    lane TEXT NOT NULL, mode TEXT NOT NULL, verdict TEXT NOT NULL, label TEXT, probability REAL, novelty REAL,
    exposure_start_ns INTEGER, exposure_end_ns INTEGER, stopped_at INTEGER, decision_us REAL, valve_late_us REAL
);
CREATE TABLE lots (
    name TEXT NOT NULL, key TEXT PRIMARY KEY, began REAL NOT NULL, ended REAL, first INTEGER NOT NULL, last INTEGER
);
CREATE TABLE labels (item INTEGER PRIMARY KEY, truth TEXT NOT NULL, source TEXT NOT NULL, given REAL NOT NULL);
CREATE INDEX labels_by_source ON labels (source, given);
CREATE TABLE spectra (item INTEGER PRIMARY KEY, spectrum BLOB NOT NULL);
CREATE TABLE gaps (run INTEGER NOT NULL, time REAL NOT NULL, first INTEGER, count INTEGER, reason TEXT NOT NULL);
CREATE TABLE events (run INTEGER NOT NULL, time REAL NOT NULL, kind TEXT NOT NULL, detail TEXT NOT NULL);
CREATE INDEX events_by_time ON events (time);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


def open_for_writing(state: Path) -> sqlite3.Connection:
    """Raises `sqlite3.OperationalError` for trouble that may pass, such as a full disk."""
    path = state / FILE_NAME
    database = sqlite3.connect(path, timeout=1, check_same_thread=False)
    try:
        version = _version(database, path)
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;" + ("" if version else _TABLES))
    except (sqlite3.DatabaseError, InputError) as error:
        database.close()
        if isinstance(error, sqlite3.OperationalError | InputError):
            raise
        raise InputError(
            f"{path} is not a journal, or is damaged ({error}). Move it aside to start a new one."
        ) from None
    return database


@contextmanager
def reading(state: Path) -> Iterator[sqlite3.Connection]:
    path = (state / FILE_NAME).absolute()
    if not path.exists():
        raise InputError(f"There is no journal in {state}. The line makes it when it first runs.")
    # With the service stopped there is no log, and a user who may only read could not make one.
    at_rest = not os.access(state, os.W_OK) and not path.with_name(f"{FILE_NAME}-wal").exists()
    with (
        _explained(path),
        closing(sqlite3.connect(f"{path.as_uri()}?mode=ro{'&immutable=1' * at_rest}", uri=True)) as db,
    ):
        db.row_factory = sqlite3.Row
        _version(db, path)
        db.execute("BEGIN")  # one view for all that is read
        yield db


@contextmanager
def changing(state: Path) -> Iterator[sqlite3.Connection]:
    """One transaction beside the service's own, for what people add: lots and labels."""
    with _explained(state / FILE_NAME), closing(open_for_writing(state)) as database, database:
        database.executescript("PRAGMA busy_timeout = 10000; BEGIN IMMEDIATE")
        yield database


def _version(database: sqlite3.Connection, path: Path) -> int:
    if (version := int(database.execute("PRAGMA user_version").fetchone()[0])) > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer release. Upgrade spectrasort.")
    return version


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise SpectrasortError(f"{path} cannot be used: {error}.") from None
