"""A whole `adapt` process beside fine-tuning in PyTorch: python benchmarks/adapt_speed.py MODEL

The new material is the model's stored spectra under a sloping gain, with noise: five labels a class, and a stream of
2,000. PyTorch gets the easier job: it reads no file, sees no stream, tests nothing and writes nothing.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from spectrasort import Spectra, load_model
from spectrasort.spectra.writing import write_table

RUNS, STREAM = 3, 2000
PYTORCH = """
import sys, torch
from torch import nn
bands, classes = map(int, sys.argv[1:])
body = nn.Sequential(nn.Conv1d(1, 16, 50, 25), nn.BatchNorm1d(16), nn.ReLU(), nn.Flatten()).eval()
with torch.no_grad():
    features, truth = body(torch.randn(5 * classes, 1, bands)), torch.arange(5 * classes) % classes
head = nn.Sequential(nn.Linear(features.shape[1], 20), nn.ReLU(), nn.Linear(20, classes))
optimiser = torch.optim.Adam(head.parameters(), 1e-3, weight_decay=1e-3)
for _ in range(200):
    optimiser.zero_grad()
    nn.functional.cross_entropy(head(features), truth).backward()
    optimiser.step()
"""


def measure(*words):
    """CPU seconds, wall seconds and peak megabytes."""
    started, child = (
        time.perf_counter(),
        subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.DEVNULL),
    )
    _, status, used = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{words[:3]} ended with status {os.waitstatus_to_exitcode(status)}")
    return used.ru_utime + used.ru_stime, time.perf_counter() - started, used.ru_maxrss * 1024 / 1e6


def main(path, folder):
    model, random = load_model(path), np.random.default_rng(0)
    stored, bands, classes = model.arrays("spectra"), len(model.wavelengths), len(model.classes)
    few = np.concatenate([np.flatnonzero(stored["truth"] == number)[:5] for number in range(classes)])
    for name, rows in {"few": few, "stream": random.integers(len(stored["truth"]), size=STREAM)}.items():
        values = stored["values"][rows] * np.linspace(0.9, 1.2, bands)
        values += random.normal(0, model.manifest.exposure.noise, values.shape)
        labels = np.take(model.classes, stored["truth"][rows]) if name == "few" else None
        write_table(Spectra(values, model.wavelengths, labels, unit=model.manifest.unit), folder / f"{name}.csv")
    ours = ["adapt", path, folder / "few.csv", "--unlabelled", folder / "stream.csv", "-o", folder / "new.model"]
    runs = [(measure("-m", "spectrasort", *ours), measure("-c", PYTORCH, bands, classes)) for _ in range(RUNS)]
    print(f"{bands} bands, {classes} classes; the median of {RUNS} runs, taking turns")
    for name, (cpu, wall, megabytes) in zip(("adapt", "PyTorch"), np.median(runs, axis=0), strict=True):
        print(f"{name}: {cpu:.2f} s of CPU, {wall:.2f} s in all, {megabytes:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
