"""Looking inside a fitted graph."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from spectrasort.spectra.spectra import Array
from spectrasort_training.graph import Graph
from spectrasort_training.recipe import stages_of
from spectrasort_training.rows import Rows, apply, principal_axes

_FEWEST_POSITIONS, _PROBES = 3, 16
_SMOOTHING = 0.015  # of the bands
_FEWEST_FOR_TSNE, _TSNE_INPUTS = 8, 50


class Embedding(NamedTuple):
    pca: Array
    explained: Array
    """The share of the variance along each of the two principal components."""
    tsne: Array | None


class Attention(NamedTuple):
    axis: Array
    weights: dict[int, Array]
    """By class: from 0 to 1 at each wavelength."""
    convolutional: bool
    sparse: bool
    """Whether a band selection has left gaps in the axis."""


def stage_outputs(graph: Graph, values: Array) -> dict[str, Array]:
    """The rows as they come in, after each step that changes them, and after each part of the model."""
    found, x = {"input": values}, apply(graph.correction, values)
    for number, stage in enumerate(stages_of(graph.steps), 1):
        before, x = x, apply(stage, x)
        if not np.array_equal(before, x):
            found[f"step {number}, {stage.step}"] = x
    x = apply(graph.steps, apply(graph.correction, values))
    parts = {part: name for name, part in graph.body.named_children()}
    with _recording(parts) as outputs:
        features = apply(graph.body, x)
    for part in list(outputs)[:-1]:
        found[f"{parts[part]} output"] = torch.cat(outputs[part]).flatten(1).numpy().astype(float)
    if not np.array_equal(features, x):
        found[f"{parts[list(outputs)[-1]]} output" if len(outputs) > 1 else "the model's features"] = features
    if len(graph.head.layers) > 1:
        found["last hidden layer"] = apply(graph.head.layers[:-1], features)
    return found


def embed(values: Array) -> Embedding:
    from sklearn.manifold import TSNE

    centred = values - values.mean(axis=0)
    variances, directions = principal_axes(centred, _TSNE_INPUTS)
    scores = np.pad(centred @ directions.T, ((0, 0), (0, 1)))
    explained = np.append(variances, 0)[:2] / max(centred.var(axis=0).sum(), 1e-30)
    if len(np.unique(scores, axis=0)) < _FEWEST_FOR_TSNE:
        return Embedding(scores[:, :2], explained, None)
    tsne = TSNE(perplexity=min(30, len(values) / 4), max_iter=500, random_state=0)
    return Embedding(scores[:, :2], explained, tsne.fit_transform(scores / scores.std()))


def attention(graph: Graph, rows: Rows) -> Attention | None:
    """Which wavelengths speak for each class in its mean spectrum. None for a model that has no gradient.

    This is Grad-CAM at the last convolution, with each position weighed by its own gradient and not by its
    channel's mean: a dense layer follows, and the mean would credit positions that it ignores. Without a
    convolution, the spectrum's difference from the mean of the classes takes the place of the feature maps.
    """
    from scipy.ndimage import gaussian_filter1d

    stages = stages_of(graph.steps)
    # An adapted model also decides by its shortcut, which only the whole spectrum's gradient sees.
    adapted = hasattr(graph, "shortcut") and bool(graph.shortcut.weight.any())
    banded = 0 if adapted else sum(stage.bands for stage in stages)
    before, after = graph.steps.layers[:banded], graph.steps.layers[banded:]
    present = np.unique(rows.truth)
    means = apply(
        before, apply(graph.correction, np.array([rows.values[rows.truth == n].mean(axis=0) for n in present]))
    )
    weights, maps = {}, []
    for number, mean in zip(present.tolist(), means, strict=True):
        x = torch.tensor(mean[None], dtype=torch.float32, requires_grad=True)
        with _recording(() if adapted else graph.body.eval().modules()) as outputs:
            logits = graph.classify(x) if adapted else graph.head(graph.body(after(x)))
        score = (logits[:, number] - logits.mean(dim=1)).sum()
        if not score.requires_grad:
            return None
        maps = [out for out, *_ in outputs.values() if out.ndim == 4 and out[0, 0].numel() >= _FEWEST_POSITIONS]
        (slope,) = torch.autograd.grad(score, maps[-1] if maps else x, retain_graph=True, allow_unused=True)
        if slope is None or not slope.any():
            return None
        if maps:
            shares = _onto_columns((slope * maps[-1]).sum(dim=1, keepdim=True).relu().detach(), maps[-1], x)
        else:
            shares = slope[0].numpy() * (mean - means.mean(axis=0))
        # Neighbouring bands can have large shares of opposite sign. Only what is left of them counts.
        weight = gaussian_filter1d(shares, _SMOOTHING * len(shares)).clip(0)
        weights[number] = weight / (weight.max() or 1)
    axis = stages[banded - 1].axis if banded else rows.axis
    return Attention(axis, weights, bool(maps), any(stage.selects for stage in stages[:banded]))


def _onto_columns(cam: Tensor, maps: Tensor, x: Tensor) -> Array:
    """For each column of `x`, the mean of `cam` over the positions that depend on it.

    Following random signs back through the network finds them whatever its strides, padding and folding.
    """
    random, reach, total = torch.Generator().manual_seed(0), np.zeros(x.shape[1]), np.zeros(x.shape[1])
    for _ in range(_PROBES):
        signs = torch.randint(2, maps.shape, generator=random) * 2.0 - 1
        plain, weighed = (torch.autograd.grad(maps, x, own, retain_graph=True)[0][0] for own in (signs, signs * cam))
        reach, total = reach + (plain * plain).numpy(), total + (plain * weighed).numpy()
    return np.asarray((total / reach.clip(1e-30)).clip(0, float(cam.max())))


@contextmanager
def _recording(modules: Iterable[nn.Module]) -> Iterator[dict[nn.Module, list[Tensor]]]:
    """What each module gives at each call, in the order in which they first finish."""
    outputs: dict[nn.Module, list[Tensor]] = {}

    def record(module: nn.Module, inputs: object, output: object) -> None:
        if isinstance(output, Tensor):
            outputs.setdefault(module, []).append(output)

    hooks = [module.register_forward_hook(record) for module in modules]
    try:
        yield outputs
    finally:
        for hook in hooks:
            hook.remove()
