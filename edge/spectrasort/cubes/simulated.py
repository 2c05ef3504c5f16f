"""A simulated tray of seeds, as a line-scan camera would save it: for trying the commands without one."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spectrasort.spectra.spectra import Array

CLASSES = ("fresh", "aged")
PANEL = 0.5
_ROWS, _COLUMNS = 6, 10


class Tray(NamedTuple):
    cube: Path
    white: Path
    dark: Path
    labels: list[str]
    seeds: Array
    """The number of the seed on each pixel, from 1 in reading order."""
    reflectance: Array
    """Of each seed, at its brightest point."""


def save_tray(
    path: str | PathLike[str],
    labels: Sequence[str] | None = None,
    seed: int = 0,
    shape: tuple[int, int, int] = (150, 260, 64),
) -> Tray:
    """Write 60 seeds, 12 of them in touching pairs, with `white.hdr` (a 50 % panel) and `dark.hdr` beside them."""
    path, random, (lines, samples, bands) = Path(path), np.random.default_rng(seed), shape
    path.parent.mkdir(parents=True, exist_ok=True)
    labels = list(labels or random.choice(CLASSES, _ROWS * _COLUMNS).tolist())
    axis = np.linspace(950, 1700, bands).round(2)

    def dip(centre: float, width: float, depth: Array) -> Array:
        return np.asarray(depth[:, None] * np.exp(-(((axis - centre) / width) ** 2)))

    water = random.normal(0.35, 0.015, len(labels)) - 0.1 * (np.array(labels) == CLASSES[1])
    absorbance = dip(1450, 70, water) + dip(1200, 45, random.normal(0.12, 0.015, len(labels)))
    reflectance = random.uniform(0.45, 0.65, (len(labels), 1)) * 10**-absorbance
    seeds, shade = _place(lines, samples, random)
    lamp = 6000 * np.outer(0.3 + 0.7 * np.hanning(bands + 2)[1:-1], 0.7 + 0.3 * np.hanning(samples)).astype(np.float32)
    dark = 100 + 20 * np.sin(np.arange(samples, dtype=np.float32)) * np.ones_like(lamp)
    colours = np.vstack([np.full(bands, 0.03), reflectance]).astype(np.float32)

    def save(header: Path, scenes: Sequence[tuple[Array, Array]] | Sequence[float]) -> Path:
        with header.with_suffix(".raw").open("wb") as stream:
            for scene in scenes:
                share = colours[scene[0]].T * scene[1] if isinstance(scene, tuple) else scene
                noise = 6 * random.standard_normal(lamp.shape, np.float32)
                stream.write((dark + lamp * share + noise).round().astype("<u2").tobytes())
        header.write_text(
            f"ENVI\nsamples = {samples}\nlines = {len(scenes)}\nbands = {bands}\nheader offset = 0\ndata type = 12\n"
            f"interleave = bil\nbyte order = 0\nwavelength units = nm\nwavelength = {{{', '.join(map(str, axis))}}}\n"
        )
        return header

    cube = save(path.with_suffix(".hdr"), list(zip(seeds, shade, strict=True)))
    references = save(path.with_name("white.hdr"), [PANEL] * 20), save(path.with_name("dark.hdr"), [0.0] * 20)
    return Tray(cube, *references, labels, seeds, reflectance)


def _place(lines: int, samples: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Ellipses that grow dimmer towards their rims."""
    y, x = np.mgrid[:lines, :samples]
    seeds, nearest = np.zeros((lines, samples), int), np.ones((lines, samples))
    high, wide = lines / _ROWS, samples / _COLUMNS
    for number in range(_ROWS * _COLUMNS):
        row, column = divmod(number, _COLUMNS)
        length, width = min(high, wide) * random.uniform(0.33, 0.42), min(high, wide) * random.uniform(0.22, 0.28)
        across, angle = (column + 0.5) * wide, random.uniform(0, np.pi)
        if column in (row, row + 1):  # each row has one pair side by side
            across, angle = (row + 1) * wide + (0.92 if column > row else -0.92) * width, random.normal(0, 0.1)
        down, right = y - (row + random.uniform(0.45, 0.55)) * high, x - across
        along, beside = down * np.cos(angle) + right * np.sin(angle), right * np.cos(angle) - down * np.sin(angle)
        distance = (along / length) ** 2 + (beside / width) ** 2
        seeds[distance < nearest] = number + 1
        nearest = np.minimum(nearest, distance)
    return seeds, np.where(seeds > 0, 1 - 0.3 * nearest, 1).astype(np.float32)
