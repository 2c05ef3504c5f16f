"""The cocoon paper's method: freeze everything up to the features, and fine-tune the dense layers."""

from dataclasses import replace

import numpy as np

from spectrasort.adaptation.labelled import Labelled
from spectrasort.adaptation.network import Dense, Network, with_shapes
from spectrasort.model.metrics import balanced_weights
from spectrasort.model.thresholds import softmax
from spectrasort.spectra.spectra import Array

UPDATES, LEARNING_RATE, WEIGHT_DECAY = 200, 1e-3, 1e-3
_MOMENTUM, _MEMORY = 0.9, 0.999


def fine_tune(network: Network, few: Labelled, stand_ins: Labelled) -> Network:
    """Adam on all rows at once, with balanced cross-entropy. `stand_ins` keep a class that has no new label alive."""
    missing = stand_ins[few.counts[stand_ins.truth] == 0].sample(len(few) * int((few.counts == 0).sum()) + 1)
    corrected = network.correction(np.vstack([few.values, missing.values]))
    truth, features = np.concatenate([few.truth, missing.truth]), network.features(corrected)
    fixed = network.shortcut(with_shapes(corrected)) if network.shortcut else 0
    members, weights = np.eye(few.class_count)[truth], balanced_weights(truth)[:, None]
    head = [Dense(layer.weight.copy(), layer.bias.copy()) for layer in network.head]
    tensors = [tensor for layer in head for tensor in layer]
    means, squares = ([np.zeros_like(tensor) for tensor in tensors] for _ in range(2))
    for update in range(1, UPDATES + 1):
        inputs = [features]
        for layer in head[:-1]:
            inputs.append(layer(inputs[-1]).clip(0))
        slopes = _back(head, inputs, weights * (softmax(head[-1](inputs[-1]) + fixed) - members))
        for tensor, slope, mean, square in zip(tensors, slopes, means, squares, strict=True):
            slope += WEIGHT_DECAY * tensor
            mean += (1 - _MOMENTUM) * (slope - mean)
            square += (1 - _MEMORY) * (slope * slope - square)
            step = LEARNING_RATE / (1 - _MOMENTUM**update)
            tensor -= step * mean / (np.sqrt(square / (1 - _MEMORY**update)) + 1e-8)
    return replace(network, head=tuple(head))


def _back(head: list[Dense], inputs: list[Array], slope: Array) -> list[Array]:
    """From the loss's slope in the logits to its slope in each weight and bias."""
    slopes: list[Array] = []
    for layer, rows in zip(head[::-1], inputs[::-1], strict=True):
        slopes = [slope.T @ rows, slope.sum(axis=0), *slopes]
        slope = slope @ layer.weight * (rows > 0)
    return slopes
