"""The service as a whole: its start, its memory, and sorting 100 items a second while it adapts and swaps models."""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from spectrasort.simulation.cocoons import simulated_cocoons
from spectrasort.simulation.rig import Conditions

sys.path.insert(0, str(TESTS := Path(__file__).parent.parent / "tests"))
from helpers import eventually
from running import RunningLine


def seconds(*command):
    started = time.perf_counter()
    subprocess.run([sys.executable, *command], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def pss_mb(pid):
    return int(re.search(r"Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1]) * 1024 / 1e6


def restart(line):
    line.stop()
    started = time.perf_counter()
    line.start()
    eventually(lambda: line.pin("ready").active)
    return time.perf_counter() - started


def adapt_while_sorting(line):
    """The instrument changes a little, and a few items get late labels, so that the line never has to stop."""
    line.rig.conditions = Conditions(shift_nm=3)
    line.ask("begin_lot", name="changed")
    eventually(lambda: line.ask("status")["items"] > 2100)
    latest = [fate for fate in line.fates()[-200:] if fate.record and fate.record["label"]]
    few = [[fate for fate in latest if line.fed.labels[fate.row] == name][:5] for name in line.model.classes]
    line.ask("label", pairs=[(fate.record["id"], line.fed.labels[fate.row]) for own in few for fate in own])
    times = [time.monotonic_ns()]
    outcome = line.ask("adapt")
    times.append(time.monotonic_ns())
    line.ask("activate", name=outcome["model"])
    time.sleep(1)
    times.append(time.monotonic_ns())
    line.stop()
    print(f"Adapted on {outcome['labelled']} labelled and {outcome['unlabelled']} unlabelled items")
    for name, start, end in ("adapting", *times[:2]), ("swapping", *times[1:]):
        fates = [fate for fate in line.fates() if start <= fate.passage.enter_ns < end]
        misrouted = sum(fate.bin != fate.record["lane"] for fate in fates)
        verdicts = dict(Counter(fate.record["verdict"] for fate in fates))
        print(f"While {name}, {(end - start) / 1e9:.1f} s: {len(fates)} items, {misrouted} misrouted, {verdicts}")


turns = [(seconds("-m", "spectrasort", "--help"), seconds("-c", "import numpy")) for _ in range(9)]
ours, numpy = map(statistics.median, zip(*turns, strict=True))
print(f"--help takes {1000 * ours:.0f} ms, {ours / numpy:.2f} of importing NumPy")
with tempfile.TemporaryDirectory() as folder:
    cocoons, console = simulated_cocoons(2000, seed=1, bands=96), {"enabled": True, "port": 0}
    line = RunningLine(TESTS / "formats/v1.model", cocoons, Path(folder), simulation={"rate": 100}, console=console)
    line.start()
    try:
        line.take_references()
        print(f"From its start to the ready pin: {statistics.median(restart(line) for _ in range(5)):.2f} s")
        line.sorts(200)
        print(f"Memory (PSS), with the console: {sum(map(pss_mb, line.ask('status')['pids'].values())):.0f} MB")
        adapt_while_sorting(line)
    finally:
        line.close()
