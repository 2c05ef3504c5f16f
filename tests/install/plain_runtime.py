"""Runs the manual's example for one runtime on exported files, with nothing of spectrasort's."""

import csv
import json
import re
import sys
from pathlib import Path

import numpy as np

page, runtime = sys.argv[1:]
examples = re.findall(r"```python\n(.*?)```", Path(page).read_text(), re.S)
example = examples[0] if runtime == "onnxruntime" else examples[1].replace("ai_edge_litert", runtime)
classes = json.loads(Path("exported/wheat.json").read_text())["classes"]
spectra = np.loadtxt("table.csv", np.float32, delimiter=",", skiprows=1)
expected = list(csv.DictReader(Path("predicted.csv").read_text().splitlines()))
for stem, tolerance in ("wheat.", 1e-3), ("wheat.int8.", 0.05):
    for spectrum, row in zip(spectra, expected):  # noqa: B905
        exec(example.replace("wheat.", stem), found := {"spectrum": spectrum[None]})
        assert abs(found["probabilities"][0, classes.index(row["predicted"])] - float(row["probability"])) < tolerance
        assert (found["novelty"].item() > 1) == (row["verdict"] == "unknown")
print(f"{runtime}: float and int8 agree with predict on {len(expected)} spectra")
