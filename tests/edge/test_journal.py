import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spectrasort import InputError, Verdict
from spectrasort.files import shipped
from spectrasort.journal import writer
from spectrasort.journal.writer import Journal
from spectrasort.line.config import JournalSettings, load_config
from spectrasort.line.messages import Routed


def journal(state, **changes):
    config = load_config(shipped("device-config") / "simulator.toml")
    return closing(Journal(config.model_copy(update={"state_dir": state} | changes)))


def routed(number):
    return Routed(number, 0, 1, "fallback", Verdict.LATE, None, None, None, None)


def column(state, query):
    with closing(sqlite3.connect(state / "journal.sqlite")) as database:
        return [row[0] if len(row) == 1 else row for row in database.execute(query)]


def accounted(state):
    gaps = column(state, "SELECT first, count FROM gaps WHERE count")
    return sorted(column(state, "SELECT id FROM items") + [n for at, count in gaps for n in range(at, at + count)])


@settings(max_examples=25)
@given(st.lists(st.lists(st.integers(1, 30), unique=True), min_size=1, max_size=3))
def test_every_item_of_every_run_has_one_record_or_a_place_in_a_gap(runs):
    with tempfile.TemporaryDirectory() as folder:
        for heard in runs:
            with journal(Path(folder)) as opened:
                for number in heard:
                    opened.item(routed(number))
                opened.account_for(31, "actuation stopped")
        assert accounted(Path(folder)) == list(range(1, 30 * len(runs) + 1))
        assert column(Path(folder), "SELECT count(*) FROM items") == [sum(map(len, runs))]


def test_what_a_full_disk_cannot_hold_back_becomes_a_counted_gap(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_MOST_WAITING", 100)
    monkeypatch.setattr(writer, "BATCH_S", 600)
    with journal(tmp_path) as opened:
        opened._database.execute("PRAGMA max_page_count = 1")
        for number in range(1, 501):
            opened.item(routed(number))
        opened._write()
        assert "disk is full" in opened.trouble
        opened._database.execute("PRAGMA max_page_count = 10000")
    assert accounted(tmp_path) == list(range(1, 501))
    assert column(tmp_path, "SELECT reason FROM gaps") == ["the disk was full"]


def test_the_oldest_spectra_make_room_and_their_items_stay(tmp_path):
    with journal(tmp_path, journal=JournalSettings(spectra_mb=0.01)) as opened:
        for number in range(1, 31):
            opened.item(routed(number))
            opened.spectrum(number, bytes(1000))
    assert (column(tmp_path, "SELECT item FROM spectra"), len(accounted(tmp_path))) == (list(range(21, 31)), 30)


def test_a_newer_or_foreign_file_is_refused_and_kept(tmp_path):
    column(tmp_path, "PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer release"):
        journal(tmp_path)
    (path := tmp_path / "journal.sqlite").write_text(text := "someone's notes " * 99)
    with pytest.raises(InputError, match="not a journal"):
        journal(tmp_path)
    assert path.read_text() == text
