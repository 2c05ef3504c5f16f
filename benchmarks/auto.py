"""What `auto` costs and how far its probabilities can be trusted.

auto.py tables TABLE...     held-out error and calibration, and the same on shuffled labels with --shuffle
auto.py size ROWS BANDS     processor time and peak memory of `spectrasort train` on simulated cocoons
auto.py latency TABLE       a decision every 5 ms, beside the cocoon network
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from spectrasort import Classifier, read_spectra
from spectrasort.simulation.cocoons import simulated_cocoons
from spectrasort.spectra.writing import write_table
from spectrasort_training import train
from spectrasort_training.exporting import add_variants, graph_of
from spectrasort_training.families.auto.search import FIXED_US, latency_us

PACE_S, TURNS, CALLS = 0.005, 8, 40


def tables(options):
    for path in options.table:
        spectra, started = read_spectra(path), time.process_time()
        if options.shuffle:
            spectra = replace(spectra, labels=np.random.default_rng(0).permutation(spectra.labels))
        scores = train(spectra, options.model).manifest.validation
        ok = f"{scores.verdicts.get('ok', 0) / scores.rows:.1%} ok"
        if scores.ok_accuracy:
            ok += f", {scores.ok_accuracy.value:.1%} right at a mean probability of {scores.ok_probability:.1%}"
        print(
            f"{Path(path).name}: balanced accuracy {scores.balanced_accuracy}, useful {scores.beats_chance}; {ok}; "
            f"{time.process_time() - started:.0f} s",
            flush=True,
        )


def size(options):
    with tempfile.TemporaryDirectory() as folder:
        write_table(simulated_cocoons(options.rows, bands=options.bands), table := Path(folder, "table.csv"))
        subprocess.run([sys.executable, "-m", "spectrasort", "train", table, "-o", Path(folder, "a.model")], check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{used.ru_utime + used.ru_stime:.0f} s of processor time, {used.ru_maxrss / 2**20:.2f} GiB")


def latency(options):
    spectra, classifiers = replace(read_spectra(options.table), signal=None), {}
    for recipe in "cocoon-cnn", "auto":
        model = add_variants(train(spectra, recipe, signal="counts"), ["tflite"], int8=False)[0]
        for variant in model.manifest.variants:
            classifiers[recipe, variant] = Classifier(model, spectra.wavelengths, variant=variant)
    print(f"auto's estimate: {FIXED_US + latency_us(graph_of(model).body):.0f} µs")
    times = {name: [] for name in classifiers}
    for _ in range(TURNS):
        for name, classifier in classifiers.items():
            for row in spectra.values[:CALLS]:
                time.sleep(PACE_S)
                started = time.thread_time()
                classifier.classify(row)
                times[name].append(1e6 * (time.thread_time() - started))
    for (recipe, variant), own in times.items():
        ratio = np.median(own) / np.median(times["cocoon-cnn", variant])
        print(f"{recipe} in {variant}: median {np.median(own):.0f} µs, {ratio:.1f}× the cocoon network")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    of_tables, of_size, of_latency = map(commands.add_parser, ("tables", "size", "latency"))
    of_tables.add_argument("table", nargs="+")
    of_tables.add_argument("--model", default="auto")
    of_tables.add_argument("--shuffle", action="store_true")
    of_size.add_argument("rows", type=int)
    of_size.add_argument("bands", type=int)
    of_latency.add_argument("table")
    options = parser.parse_args()
    {"tables": tables, "size": size, "latency": latency}[options.command](options)
