"""The time for one spectrum through `cos-resnet` at 300 × 300, in each exported variant and in PyTorch.

    python benchmarks/correlation.py [--architecture resnet18 --width 64]

The time does not depend on the weights, so the network is trained for one epoch on simulated spectra. Calls take
turns on one thread, and each is measured in CPU time.
"""

import argparse
import time
from dataclasses import replace
from statistics import median

import numpy as np
import torch
from torch.fx.experimental.optimization import fuse

from spectrasort import Classifier
from spectrasort.simulation.cocoons import simulated_cocoons
from spectrasort_training import Recipe, load_recipe, train
from spectrasort_training.exporting import add_variants, graph_of

BANDS, CALLS = 520, 60


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--architecture", default="resnet20-se")
    parser.add_argument("--width", type=int, default=16)
    settings = load_recipe("cos-published").model_dump()
    settings["model"] |= vars(parser.parse_args()) | {"epochs": 1, "batch": 4}
    spectra = simulated_cocoons(12, bands=BANDS)
    spectra = replace(spectra, wavelengths=np.linspace(400, 1000, BANDS), groups=None)
    model = add_variants(train(spectra, Recipe(**settings)), ["tflite"], int8=False)[0]

    torch.set_num_threads(1)
    row, white = spectra.values[0], np.ones(BANDS)
    plain, tuned, tensor = graph_of(model), graph_of(model), torch.tensor(row[None], dtype=torch.float32)
    network = tuned.body.layers[-1]
    network.layers = fuse(network.layers).to(memory_format=torch.channels_last)
    calls = {
        "PyTorch": lambda: plain(tensor),
        "PyTorch, BatchNorm folded and channels last": lambda: tuned(tensor),
    }
    for name in model.manifest.variants:
        classifier = Classifier(model, spectra.wavelengths, white=white, variant=name)
        calls[f"{name}, counts to decision"] = lambda classifier=classifier: classifier.classify(row)

    times = {name: [] for name in calls}
    with torch.inference_mode():
        for _ in range(CALLS):
            for name, call in calls.items():
                started = time.thread_time()
                call()
                times[name].append(time.thread_time() - started)
    for name, own in times.items():
        print(f"{name:<45} {1e3 * median(own):6.2f} ms  {median(times['PyTorch']) / median(own):.2f}×")


if __name__ == "__main__":
    main()
