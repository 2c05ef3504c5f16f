"""Large tables and cubes, beside the scripts that people write for them.

python benchmarks/large_files.py read|predict|extract SCRATCH_FOLDER [--rows N] [--bands N] [--turns N]

Each side is a whole command, start-up included. They take turns, and each keeps its best.
The inputs are simulated into the scratch folder, and kept there for the next run.
"""

import argparse
import compileall
import multiprocessing
import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

PYTHON, COMMAND = [sys.executable, "-c"], [sys.executable, "-m", "spectrasort"]

PREDICT = """
import sys, numpy as np, onnxruntime, pandas as pd
from scipy.stats import zscore
table = pd.read_csv(sys.argv[2])
values = table.iloc[:, 2:].to_numpy(np.float32)
options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.intra_op.allow_spinning", "0")
session = onnxruntime.InferenceSession(sys.argv[1], options)
batches = (np.ascontiguousarray(values[start : start + 512]) for start in range(0, len(values), 512))
outputs = [session.run(None, {"raw": batch, "snv": zscore(batch, axis=1)}) for batch in batches]
probabilities, novelty = map(np.concatenate, zip(*outputs))
best = probabilities.max(axis=1)
verdict = np.where(novelty[:, 0] > 1, "unknown", np.where(best < 0.7, "uncertain", "ok"))
result = {"predicted": np.array(["female", "male"])[probabilities.argmax(axis=1)], "probability": best}
pd.DataFrame(result | {"verdict": verdict, "label": table.label, "group": table.group}).to_csv(sys.argv[3], index=False)
"""

EXTRACT = """
import sys, numpy as np
from scipy import ndimage
from spectral.io import envi
image = envi.open(sys.argv[1])
cube = np.asarray(image.load())
white, dark = (np.asarray(envi.open(path).load()).mean(axis=0) for path in sys.argv[2:4])
reflectance = (cube - dark) / (white - dark) * 0.5
band = np.abs(np.array(image.bands.centers) - 1100).argmin()
objects, count = ndimage.label(reflectance[:, :, band] > 0.15)
means = [reflectance[objects == number].mean(axis=0) for number in range(1, count + 1)]
np.savetxt(sys.argv[4], means, delimiter=",")
"""


def make_table(path, rows, bands):
    from spectrasort.simulation.cocoons import simulated_cocoons

    cocoons = simulated_cocoons(min(rows, 2000), seed=1, bands=bands)
    form = ",".join(["%.6g"] * bands)
    named = zip(cocoons.labels, cocoons.groups, cocoons.values, strict=True)
    lines = [f"{label},{group},{form % tuple(values)}\n" for label, group, values in named]
    with path.open("w") as stream:
        stream.write(",".join(["label", "group", *map(str, cocoons.wavelengths)]) + "\n")
        stream.writelines(lines[row % len(lines)] for row in range(rows))


def make_models(path, bands):
    """The cocoon network, and the same weights as a graph that takes batches and leaves SNV to the script."""
    import torch

    from spectrasort.simulation.cocoons import simulated_cocoons
    from spectrasort_training.exporting import graph_of
    from spectrasort_training.training import train

    model = train(simulated_cocoons(200, bands=bands), "cocoon-cnn")
    graph = graph_of(model).eval()

    class Batched(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.whole = graph

        def forward(self, raw, snv):
            for layer in graph.steps.layers[1:]:
                snv = layer(snv)
            return graph.head(graph.body(snv)).softmax(dim=1), graph.novelty(raw)

    example, free = (torch.rand(8, bands), torch.rand(8, bands)), [{0: "rows"}] * 2
    torch.onnx.export(Batched().eval(), example, path.with_suffix(".onnx"), dynamic_shapes=free, verbose=False)
    model.save(path)


def make_tray(path):
    from spectrasort.cubes.simulated import save_tray

    save_tray(path, shape=(512, 640, 288))


def made(make, path, *arguments):
    """In another process, because a child's peak memory starts from its parent's."""
    if not path.exists():
        process = multiprocessing.Process(target=make, args=(path, *arguments))
        process.start()
        process.join()
    return path


def race(sides, turns):
    results = {name: [] for name in sides}
    for _ in range(turns):
        for name, words in sides.items():
            started = time.perf_counter()
            child = subprocess.Popen(list(map(str, words)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                sys.exit(f"{name} failed.")
            cpu, wall = usage.ru_utime + usage.ru_stime, time.perf_counter() - started
            results[name].append((cpu, wall, usage.ru_maxrss / 1024))
    best = {name: [min(column) for column in zip(*own, strict=True)] for name, own in results.items()}
    usual_cpu, usual_wall, _ = next(iter(best.values()))
    for name, (cpu, wall, memory) in best.items():
        times = f"CPU {cpu:5.2f} s {usual_cpu / cpu:5.2f}×   wall {wall:5.2f} s {usual_wall / wall:5.2f}×"
        print(f"{name:28} {times}   largest process {memory:5.0f} MiB")
    print(f"load average {os.getloadavg()[0]:.1f}: wall times count only on an idle machine")


def read(folder, rows, bands, turns):
    table = made(make_table, folder / f"{rows}x{bands}.csv", rows, bands)
    sides = {"pandas.read_csv": "pandas", "spectrasort.read_spectra": "spectrasort"}
    race(
        {call: [*PYTHON, f"import sys, {module}; {call}(sys.argv[1])", table] for call, module in sides.items()}, turns
    )


def predict(folder, rows, bands, turns):
    table, tenth = (made(make_table, folder / f"{n}x{bands}.csv", n, bands) for n in (rows, rows // 10))
    model, outputs = made(make_models, folder / f"{bands}.model", bands), [folder / "script.csv", folder / "ours.csv"]
    sides = {
        "script": [*PYTHON, PREDICT, model.with_suffix(".onnx"), table, outputs[0]],
        "predict": [*COMMAND, "predict", model, table, "-o", outputs[1]],
        "predict, a tenth of the rows": [*COMMAND, "predict", model, tenth],
    }
    race(sides, turns)
    theirs, ours = ([line.partition(",")[0] for line in path.read_text().splitlines()[1:]] for path in outputs)
    print(f"the same class for {sum(a == b for a, b in zip(theirs, ours, strict=True))} of {rows} rows")


def extract(folder, rows, bands, turns):
    cube, white, dark = made(make_tray, folder / "tray.hdr"), folder / "white.hdr", folder / "dark.hdr"
    outputs, options = [folder / "script.csv", folder / "ours.csv"], ["--white", white, "--dark", dark, "--panel", 0.5]
    sides = {
        "script": [*PYTHON, EXTRACT, cube, white, dark, outputs[0]],
        "extract": [*COMMAND, "extract", cube, *options, "-o", outputs[1]],
    }
    race(sides, turns)
    theirs, ours = (len(path.read_text().splitlines()) for path in outputs)
    print(f"of 60 seeds, the script finds {theirs} and extract {ours - 1}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["read", "predict", "extract"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--bands", type=int, default=1000)
    parser.add_argument("--turns", type=int, default=3)
    settings = vars(parser.parse_args())
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}
    compileall.compile_dir(Path(find_spec("spectrasort").origin).parent, quiet=1)  # as an install does
    settings["folder"].mkdir(parents=True, exist_ok=True)
    globals()[settings.pop("job")](**settings)
