"""Prints every variant's decisions on simulated cocoons, from a table and from raw counts."""

import json
import platform
import sys

import numpy as np

from spectrasort import Classifier, load_model
from spectrasort.simulation.cocoons import simulated_cocoons

model, cocoons = load_model(sys.argv[1]), simulated_cocoons(300, seed=1, bands=512)
cocoons.values[:3] *= np.array([[0], [np.nan], [10]])
decisions = {}
for variant in model.manifest.variants:
    classifier = Classifier(model, cocoons.wavelengths, white=np.full(512, 1e5), variant=variant)
    both = model.predict(cocoons, variant) + [classifier.classify(1e5 * row) for row in cocoons.values]
    decisions[variant] = [decision[:3] for decision in both]
json.dump({"machine": platform.machine(), "decisions": decisions}, sys.stdout)
