"""Deciding each pixel with a model that was trained on means."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import uniform_filter

from spectrasort.cubes.extract import Found, as_spectra
from spectrasort.cubes.scene import Scene
from spectrasort.model.decision import Rule
from spectrasort.model.file import Model
from spectrasort.model.thresholds import fit_scale, softmax
from spectrasort.spectra.spectra import Array
from spectrasort.verdict import Decision, Verdict

_FENCE = 3  # Tukey's, for values that are far out: this many interquartile ranges over the upper quartile
_MOST_FITTED = 20_000
_LEAST_PROBABILITY = 1e-30


def decide_pixels(
    model: Model, scene: Scene, found: Found, regions: Sequence[Decision], window: int, variant: str | None
) -> list[Decision]:
    """One decision for each pixel of each region, line by line.

    A pixel is noisier than a mean, so the model's own limits would call every one unknown, and be too sure of it.
    Both are set again on the pixels of the regions whose mean the model recognises.
    """
    engine, signal = model.engine(variant), model.manifest.signal
    outputs = [engine.outputs(model.align(as_spectra(scene, rows, signal))) for rows in _pixels(scene, found, window)]
    probabilities, novelty = map(np.concatenate, zip(*outputs, strict=True))
    region = found.regions[found.regions > 0] - 1
    known = np.array([decision.verdict in (Verdict.OK, Verdict.UNCERTAIN) for decision in regions])[region]
    usable = np.isfinite(probabilities).all(axis=1) & (novelty >= 0) & np.isfinite(novelty)
    probabilities[~usable], novelty[~usable] = model.manifest.prior, np.nan
    if len(fitted := np.flatnonzero(known & usable)):
        fitted = fitted[:: len(fitted) // _MOST_FITTED + 1]
        low, high = np.quantile(np.log(novelty[fitted] + 1e-9), [0.25, 0.75])
        novelty /= max(1, np.exp(high + _FENCE * (high - low)))
        logits = np.log(probabilities.clip(_LEAST_PROBABILITY))
        classes = np.array([model.classes.index(decision.label) for decision in regions])[region[fitted]]
        probabilities = softmax(min(1, fit_scale(logits[fitted], classes)) * logits)
    return Rule(model.classes, model.manifest.thresholds).decide_all(probabilities, novelty)


def _pixels(scene: Scene, found: Found, window: int) -> Iterator[Array]:
    """Each pixel as the mean of a square around it, in which only objects' pixels count."""
    half = window // 2
    for strip in scene.strips(4 * half):
        if not (wanted := found.regions[strip] > 0).any():
            continue
        around = slice(max(strip.start - half, 0), strip.stop + half)
        values = scene.read(around)
        if half:
            counted = (found.objects[around, :, None] > 0) & np.isfinite(values)
            total, share = (
                uniform_filter(part, (window, window, 1), mode="constant")
                for part in (np.where(counted, values, 0), counted.astype(np.float32))
            )
            values = total / np.where(share > 0.5 / window**2, share, np.nan)
        yield values[strip.start - around.start :][: len(wanted)][wanted]
