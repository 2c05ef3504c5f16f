"""Faults at random moments on the simulated belt, whose pins hold their level as a Pi's do.

This script stands in for systemd: it sends the rest SIGTERM when the supervisor has died, or SIGKILL when it has
starved the watchdog, waits for them, runs `service off`, and starts the service again.
The exit status is 1 if a promise was broken.
"""

import argparse
import os
import random
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from spectrasort.journal.database import reading
from spectrasort.simulation.cocoons import simulated_cocoons
from spectrasort.simulation.rig import Conditions

sys.path.insert(0, str(TESTS := Path(__file__).parent.parent / "tests"))
from helpers import eventually
from running import RunningLine

RATE, PULSE_MS, WATCHDOG_S, RESTART_S = 20, 20, 5, 1
# Setting the real date would disturb the whole machine, so each of the service's interpreters gets a clock of ours.
JUMPING_CLOCK = """
import os, time
real = time.time
time.time = lambda: real() + os.stat(__file__).st_mtime - 1e9
"""


def hit(process, number, line):
    pids = line.ask("status")["pids"]
    if random.random() < 0.5:  # the worst moment
        eventually(line.valves_on, pause_s=0.001)
    os.kill(pids[process], number)
    began = time.monotonic()
    if process != "supervisor":
        eventually(lambda: line.ask("status")["pids"][process] != pids[process])
        return began
    time.sleep(WATCHDOG_S if number == signal.SIGSTOP else 0)
    ends = [os.pidfd_open(pid) for name, pid in pids.items() if name != "supervisor" and Path(f"/proc/{pid}").exists()]
    line.process.kill()
    line.process.wait()
    for end in ends:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(end, signal.SIGKILL if number == signal.SIGSTOP else signal.SIGTERM)
        select.select([end], [], [])
        os.close(end)
    subprocess.run([sys.executable, "-m", "spectrasort", "service", "off", line.file], check=True)
    time.sleep(RESTART_S)
    line.start()
    return began


def spoil(trouble, line):
    line.rig.conditions = Conditions(spectrometer=trouble)
    time.sleep(random.uniform(0.3, 1))
    line.rig.conditions = Conditions()
    return time.monotonic()


def full_disk(line):
    with line.full_disk():
        eventually(lambda: "journal" in line.ask("status")["alarms"])
        line.sorts(3)
    return time.monotonic()


def clock_jump(line):
    os.utime(line.file.with_name("sitecustomize.py"), (0, 1e9 + random.uniform(-1, 1) * 365 * 86400))
    return time.monotonic()


FAULTS = {
    **{
        f"{verb} {process}": partial(hit, process, number)
        for verb, number in (("kill", signal.SIGKILL), ("freeze", signal.SIGSTOP))
        for process in ("actuation", "inspection", "supervisor")
    },
    **{f"spectrometer {name}": partial(spoil, name) for name in ("unplugged", "hung", "garbage", "short")},
    "full disk": full_disk,
    "clock jump": clock_jump,
}


def injure(line, count):
    """For each kind, the seconds until it sorted again, and the spans of monotonic time that it took up."""
    recoveries, spans = defaultdict(list), defaultdict(list)
    for name in random.sample(([*FAULTS] * count)[:count], count):
        time.sleep(random.uniform(0.05, 0.3))
        start_ns, ended = time.monotonic_ns(), FAULTS[name](line)
        time.sleep(0.1)  # items that were decided before do not show a recovery
        line.sorts(1)
        recoveries[name].append(time.monotonic() - ended)
        spans[name].append((start_ns, time.monotonic_ns()))
    return recoveries, spans


def on_anothers_spectrum(line, fates):
    """Items that were sent somewhere on a spectrum that is not their own."""
    with reading(line.config.state) as journal:
        assert journal.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
        stored = dict(map(tuple, journal.execute("SELECT item, spectrum FROM spectra")))
    sent = [fate for fate in fates if fate.record and fate.record["verdict"] == "ok" and fate.record["id"] in stored]
    own = [line.fed.values[fate.row] for fate in sent]
    seen = [np.frombuffer(stored[fate.record["id"]], "<f4") for fate in sent]
    return int((~np.isclose(own, seen, rtol=1e-4).all(axis=1)).sum()), len(sent)


def main(count, folder):
    (clock := folder / "sitecustomize.py").write_text(JUMPING_CLOCK)
    os.utime(clock, (0, 1e9))
    os.environ["PYTHONPATH"] = str(folder)
    lanes = {name: {"pulse_ms": PULSE_MS} for name in ("female", "male")}
    spectra = simulated_cocoons(2000, seed=1, bands=96)
    line = RunningLine(TESTS / "formats/v1.model", spectra, folder, simulation={"rate": RATE}, lanes=lanes)
    line.start()
    try:
        line.take_references()
        line.sorts(1)
        recoveries, spans = injure(line, count)
    finally:
        line.stop()
    changes = [np.reshape(line.pin(f"valve {name}").changes, (-1, 2)) for name in lanes]
    on, off = np.concatenate(changes).T
    print(f"{'fault':<24}{'count':>6}{'median s':>10}{'worst s':>9}{'longest pulse ms':>18}")
    for name in (name for name in FAULTS if name in spans):
        longest = max((off - on)[(on < end) & (off > start)].max(initial=0) for start, end in spans[name]) / 1e6
        times = recoveries[name]
        print(f"{name:<24}{len(times):>6}{np.median(times):>10.2f}{max(times):>9.2f}{longest:>18.0f}")
    fates = line.fates()
    (foreign, checked), left_on = on_anothers_spectrum(line, fates), int((off - on > (PULSE_MS + 100) * 1e6).sum())
    print(f"{len(fates)} items, by bin: {dict(Counter(fate.bin for fate in fates))}")
    print(f"{left_on} of {len(on)} pulses ran over by more than 100 ms")
    print(f"{foreign} of {checked} items were sent somewhere on another's spectrum")
    strays = Counter(
        min((abs(start - fate.passage.enter_ns), name) for name, own in spans.items() for start, _ in own)[1]
        for fate in line.strays()
    )
    print(f"{strays.total()} items were blown into a wrong bin, by the nearest fault: {dict(strays)}")
    return bool(foreign or left_on or line.outputs_on())


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--faults", type=int, default=200)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
random.seed(options.seed)
with tempfile.TemporaryDirectory() as name:
    sys.exit(main(options.faults, Path(name)))
