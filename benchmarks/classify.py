"""Raw counts to a decision, one call every 5 ms: `Classifier.classify` against the script that one would write.

The script does the same work with the same weights: NumPy up to the network, then ONNX Runtime on one thread.
"""

import copy
import time
from statistics import geometric_mean

import numpy as np
import torch

from held_out import model_and_spectra, table_arguments
from spectrasort import Classifier
from spectrasort_training.exporting import graph_of
from spectrasort_training.layers import Damp, Scale, Snv

import onnxruntime  # isort: skip (after spectrasort, which switches its telemetry off)

FULL_SCALE, PACE_S, TURN = 65535, 0.005, 50


def in_numpy(layer, columns):
    """A filter or a wavelet step becomes one matrix, which spares the script SciPy's and PyWavelets' overhead."""
    if isinstance(layer, Snv):
        return lambda x: (x - x.mean()) / x.std()
    if isinstance(layer, Scale):
        gain, offset = layer.gain.numpy(), layer.offset.numpy()
        return lambda x: x * gain + offset
    if isinstance(layer, Damp):
        change, directions = layer.change.numpy(), layer.directions.numpy()
        return lambda x: x + change @ (directions @ x)
    exact, centre, offset = copy.deepcopy(layer).double(), layer.centre.numpy(), layer.offset.numpy()
    matrix = (exact(torch.eye(columns) + exact.centre) - exact.offset).float().numpy()
    return lambda x: (x - centre) @ matrix + offset


def usual_script(model, pixels, dark, white):
    graph, w = graph_of(model), model.arrays("weights")
    layers = [layer for layer in graph.steps.modules() if not list(layer.children())]
    if from_shape := isinstance(layers[0], Snv):  # which the novelty check has worked out already
        del layers[0]
    steps, example = [], torch.zeros(1, len(model.wavelengths))
    for layer in layers:
        steps.append(in_numpy(layer, example.shape[1]))
        example = layer(example)
    network = torch.nn.Sequential(graph.body, graph.head, torch.nn.Softmax(1)).eval()
    exported = torch.onnx.export(network, (example,), input_names=["x"], verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.model_proto.SerializeToString(), options)
    axes, offsets, back, centre, limits, limit_offsets = (
        w[f"novelty.{name}"]
        for name in ("directions", "offsets", "remove.weight", "remove.bias", "limits.weight", "limits.bias")
    )
    grid, classes, confidence = model.wavelengths, model.classes, model.manifest.thresholds.confidence
    span, absorbance = (white - dark) / (100 if model.manifest.percent else 1), model.manifest.signal == "absorbance"

    def classify(counts):
        if counts.max() >= FULL_SCALE:
            return None, 0.0, "saturated"
        signal = (counts - dark) / span
        x = np.interp(grid, pixels, -np.log10(np.maximum(signal, 1e-9)) if absorbance else signal).astype(np.float32)
        mean, spread = x.mean(), x.std()
        shape = (x - mean) / spread
        scores = axes @ shape
        residual = shape + back @ scores + centre
        measures = np.append((scores + offsets) ** 2, [np.mean(residual**2), mean, spread])
        novelty = (limits @ measures + limit_offsets).max()
        x = shape if from_shape else x
        for step in steps:
            x = step(x)
        probabilities = session.run(None, {"x": x[None]})[0][0]
        best = probabilities.argmax()
        verdict = "unknown" if novelty > 1 else "ok" if probabilities[best] >= confidence else "uncertain"
        return classes[best], float(probabilities[best]), verdict

    return classify


def compare(model, spectra, count, calls):
    grid = model.wavelengths
    pixels, dark = np.linspace(grid[0] - 10, grid[-1] + 10, count), np.full(count, 1500.0)
    values = np.array([np.interp(pixels, grid, row) for row in spectra.values])
    shares = 10**-values if model.manifest.signal == "absorbance" else values / (100 if model.manifest.percent else 1)
    white = dark + 50_000 / shares.max()
    items = dark + (white - dark) * shares
    ours = Classifier(model, pixels, dark=dark, white=white, full_scale=FULL_SCALE)
    ways = {ours.classify: [], usual_script(model, pixels, dark, white): []}
    agreement = np.mean([len({(way(counts)[0], str(way(counts)[2])) for way in ways}) == 1 for counts in items])
    for turn in range(calls // TURN):
        for way, times in ways.items():
            for number in range(turn * TURN, (turn + 1) * TURN):
                counts = items[number % len(items)]
                time.sleep(PACE_S)
                started = time.perf_counter()
                way(counts)
                times.append(1e6 * (time.perf_counter() - started))
    fast, slow = map(np.median, ways.values())
    print(
        f"{len(grid)} bands from {count} pixels: {ours.variant} {fast:.0f} µs, script {slow:.0f} µs, "
        f"{slow / fast:.2f}× faster; they agree on {agreement:.1%}"
    )
    return slow / fast


parser = table_arguments(__doc__)
parser.add_argument("--calls", type=int, default=1000)
parser.add_argument("--models", nargs="+", default=["cocoon-cnn", "dwt-cnn", "cae-cnn", "seed-cnn"])
options, ratios = parser.parse_args(), []
for name in options.models:
    print(name)
    model, spectra = model_and_spectra(options, name)
    ratios += [compare(model, spectra, count, options.calls) for count in (512, 2068)]
print(f"Geometric mean: {geometric_mean(ratios):.2f}×")
