import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spectrasort import InputError, Verdict
from spectrasort.files import shipped
from spectrasort.journal import writer
from spectrasort.journal.database import changing
from spectrasort.journal.labels import attach
from spectrasort.journal.writer import Journal
from spectrasort.line.config import JournalSettings, load_config
from spectrasort.line.messages import Routed


def journal(state, **changes):
    config = load_config(shipped("device-config") / "simulator.toml")
    return closing(Journal(config.model_copy(update={"state_dir": state} | changes)))


def routed(number):
    return Routed(number, time.monotonic_ns(), 1, "fallback", Verdict.LATE, None, None, None, None)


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
        opened.write()
        assert "disk is full" in opened.trouble
        opened._database.execute("PRAGMA max_page_count = 10000")
    assert accounted(tmp_path) == list(range(1, 501))
    assert column(tmp_path, "SELECT reason FROM gaps") == ["the disk was full"]


def fill(state, numbers, **settings):
    with journal(state, journal=JournalSettings(most_mb=1, **settings)) as opened:
        with changing(state) as database:
            attach(database, {7: "male"}, "capture")
        for number in numbers:
            opened.item(routed(number))
            opened.spectrum(number, bytes(400))
            if number % 1000 == 0:
                opened.write()
        return opened.trouble


def test_the_size_cap_drops_old_spectra_first_and_never_a_labelled_item(tmp_path):
    assert fill(tmp_path, range(1, 5001)) is None
    spectra = column(tmp_path, "SELECT item FROM spectra")
    assert (spectra, accounted(tmp_path)) == ([7, *range(spectra[1], 5001)], list(range(1, 5001)))
    assert fill(tmp_path, range(1, 30_001)) is None
    assert (tmp_path / "journal.sqlite").stat().st_size < 1.7e6  # its cap and one batch
    assert column(tmp_path, "SELECT min(item), max(item), min(id) FROM spectra JOIN items ON id = item") == [
        (7, 35_000, 7)
    ]
    assert set(accounted(tmp_path)) == set(range(1, 35_001))


def test_items_held_for_a_late_label_stay_even_over_the_cap_and_an_alarm_says_so(tmp_path):
    assert "hold_days" in fill(tmp_path, range(1, 5001), hold_days=7)
    assert column(tmp_path, "SELECT count(*) FROM spectra") == [5000]


WRITER = """
import itertools, sys, time
from pathlib import Path
from spectrasort.files import shipped
from spectrasort.journal.writer import Journal, Routed
from spectrasort.line.config import load_config
config = load_config(shipped("device-config") / "simulator.toml")
journal = Journal(config.model_copy(update={"state_dir": Path(sys.argv[1])}))
for number in itertools.count(1):
    journal.item(Routed(number, 0, 1, "fallback", "late", None, None, None, None))
    journal.spectrum(number, bytes(2000))
    if number % 100 == 0:
        print(journal.id_of(number), flush=True)
"""


def test_after_a_kill_at_any_moment_it_opens_whole_with_all_that_was_written(tmp_path):
    for delay_s in np.random.default_rng(0).uniform(0, 0.05, 5):
        with subprocess.Popen([sys.executable, "-c", WRITER, tmp_path], stdout=subprocess.PIPE) as process:
            written = [process.stdout.readline()]
            time.sleep(delay_s)
            process.kill()
            written += process.stdout.readlines()
        assert column(tmp_path, "PRAGMA integrity_check") == ["ok"]
        assert (ids := accounted(tmp_path)) == list(range(1, len(ids) + 1))
        assert len(ids) >= int(written[-1])
    assert column(tmp_path, "SELECT reason FROM gaps") == ["the run was cut off"] * 4


def test_a_newer_or_foreign_file_is_refused_and_kept(tmp_path):
    column(tmp_path, "PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer release"):
        journal(tmp_path)
    (path := tmp_path / "journal.sqlite").write_text(text := "someone's notes " * 99)
    with pytest.raises(InputError, match="not a journal"):
        journal(tmp_path)
    assert path.read_text() == text
