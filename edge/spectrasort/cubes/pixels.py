"""Deciding each pixel with a model that was trained on means."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import uniform_filter

from spectrasort.cubes.extract import Found, as_spectra
from spectrasort.cubes.scene import Scene
from spectrasort.model.decision import Rule
from spectrasort.model.engines import Engine
from spectrasort.model.file import Model
from spectrasort.model.thresholds import fit_scale, novelty_limit, softmax
from spectrasort.spectra.spectra import Array
from spectrasort.verdict import Decision

_TRIALS = 3000
_EDGE = 3  # times the usual difference between neighbours: more than that is another material, not noise
_LEAST_PROBABILITY = 1e-30


def decide_pixels(
    model: Model, scene: Scene, found: Found, means: Array, window: int, variant: str | None
) -> list[Decision]:
    """One decision for each pixel of each region, line by line. `means` are the regions', on the model's grid.

    A pixel is noisier than a mean, and lies in more or less shade. The model's own limits would call it unknown, and
    be too sure of its class. So they are set again, on the model's training spectra with this cube's noise and shade.
    """
    engine, lag = model.table_engine(variant), window + found.extraction.smooth // 2  # far enough to share no noise
    every, levels = np.count_nonzero(found.regions) // _TRIALS + 1, means.mean(axis=1)
    outputs, noise, shade = [], [], []
    for values, regions in _strips(scene, found, window):
        rows = model.align(as_spectra(scene, values[regions > 0], model.manifest.signal))
        outputs.append(engine.outputs(rows))
        row_at = np.cumsum(regions > 0).reshape(regions.shape) - 1
        paired = (regions[:, lag:] > 0) & (regions[:, lag:] == regions[:, :-lag])
        one, other = (row_at[:, side][paired][::every] for side in (np.s_[lag:], np.s_[:-lag]))
        noise.append(_noise(rows[one], rows[other]))
        shade.append(rows[one].mean(axis=1) / levels[regions[regions > 0][one] - 1])
    probabilities, novelty = map(np.concatenate, zip(*outputs, strict=True))
    unusable = ~np.isfinite(probabilities).all(axis=1)
    probabilities[unusable], novelty[unusable] = model.manifest.prior, np.nan
    scale, limit = _limits(model, engine, np.concatenate(noise), np.concatenate(shade))
    return Rule(model.classes, model.manifest.thresholds).decide_all(
        softmax(scale * _logits(probabilities)), novelty / limit
    )


def _noise(one: Array, other: Array) -> Array:
    """What neighbours differ by, other than in brightness."""
    with np.errstate(invalid="ignore", divide="ignore"):
        gain = (one * other).sum(axis=1, keepdims=True) / (other * other).sum(axis=1, keepdims=True)
        return np.asarray((one - gain * other) / np.sqrt(1 + gain**2))


def _limits(model: Model, engine: Engine, noise: Array, shade: Array) -> tuple[float, float]:
    """The inverse temperature and the novelty limit for pixels. Neither is ever stricter than for means."""
    sizes = np.linalg.norm(noise, axis=1)
    if not (known := np.isfinite(sizes + shade)).any():
        return 1, 1
    usable = np.flatnonzero(known & (sizes <= _EDGE * np.median(sizes[known])))
    stored, random = model.arrays("spectra"), np.random.default_rng(0)
    rows, pixels = random.integers(len(stored["truth"]), size=_TRIALS), random.choice(usable, _TRIALS)
    probabilities, novelty = engine.outputs(stored["values"][rows] * shade[pixels, None].clip(0.25, 4) + noise[pixels])
    scale = fit_scale(_logits(probabilities), stored["truth"][rows])
    return min(1, scale), max(1, novelty_limit(novelty))


def _logits(probabilities: Array) -> Array:
    return np.asarray(np.log(probabilities.clip(_LEAST_PROBABILITY)))


def _strips(scene: Scene, found: Found, window: int) -> Iterator[tuple[Array, Array]]:
    """Values and their regions. Each pixel is the mean of a square around it, in which only objects' pixels count."""
    half = window // 2
    for strip in scene.strips(4 * half):
        if not (regions := found.regions[strip]).any():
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
        yield values[strip.start - around.start :][: len(regions)], regions
