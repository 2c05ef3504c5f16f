"""`journal show` and the reading commands of the running line, with a thousand and with a million items on record."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from spectrasort.journal.database import changing
from spectrasort.simulation.cocoons import simulated_cocoons

sys.path.insert(0, str(TESTS := Path(__file__).parent.parent / "tests"))
from running import RunningLine

PAGE = ("status", "spectrum", "drift", "models", "captured", "lots", "checks")


def line_with(count, folder):
    """One lot, filled up with copies of a real item."""
    line = RunningLine(TESTS / "formats/v1.model", simulated_cocoons(200, seed=1, bands=96), folder)
    line.start()
    line.take_references()
    line.ask("begin_lot", name="long")
    line.sorts(1)
    line.stop()
    with changing(line.config.state) as journal:
        ids = f"WITH RECURSIVE n(i) AS (SELECT max(id) + 1 FROM items UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
        columns = ", ".join(row[1] for row in journal.execute("PRAGMA table_info(items)").fetchall()[1:])
        journal.execute(f"{ids} INSERT INTO spectra SELECT i, (SELECT spectrum FROM spectra) FROM n")
        journal.execute(f"{ids} INSERT INTO items SELECT i, {columns} FROM n, (SELECT * FROM items LIMIT 1)")
    line.start()
    line.ask("pause")
    return line


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def show(line, item):
    command = [sys.executable, "-m", "spectrasort", "journal", "show", str(item), line.file]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
    lines = {1000: line_with(1000, Path(small)), 1_000_000: line_with(1_000_000, Path(large))}
    for name, work in {"journal show": show, "the page's commands": lambda line, _: list(map(line.ask, PAGE))}.items():
        turns = [[seconds(lambda: work(line, count)) for count, line in lines.items()] for _ in range(9)]  # noqa: B023
        few, many = map(statistics.median, zip(*turns, strict=True))
        print(f"{name}: {1000 * few:.1f} ms with a thousand, {1000 * many:.1f} ms with a million, {many / few:.2f}×")
    for line in lines.values():
        line.close()
