"""Separating objects that touch. Each function takes the mask of one blob and numbers its parts from 1."""

from itertools import combinations

import numpy as np
from scipy import ndimage

from spectrasort.spectra.spectra import Array

ALL_WAYS = np.ones((3, 3), bool)
OVERSIZE = 1.3
"""Times the usual area, from which a blob may be two objects."""
_NECK = 0.85  # two parts are two objects where the neck between them is narrower than this share of each
_MOST_NOTCHES = 12
_LEAST_NOTCH = 1.5  # in pixels; a smooth outline loses up to one to rounding


def at_necks(blob: Array) -> Array:
    """A watershed on the distance to the background, with a source for each part that has a neck."""
    blob = np.pad(blob, 1)
    depth = np.asarray(ndimage.distance_transform_edt(blob))
    parts, explained, count = np.zeros(blob.shape, np.int32), ~blob, 0
    peaks = np.flatnonzero((depth == ndimage.maximum_filter(depth, 3)) & (depth >= max(2, depth.max() / 5)))
    for peak in peaks[np.argsort(-depth.flat[peaks], kind="stable")]:
        if explained.flat[peak]:
            continue
        top = depth.flat[peak]
        islands = ndimage.label(depth > min(_NECK * top, top - 1), ALL_WAYS)[0]
        island = islands == islands.flat[peak]
        if not explained[island].any():
            parts[island] = count = count + 1
        explained |= island
    inner = parts[1:-1, 1:-1]
    if count < 2:
        return blob[1:-1, 1:-1].astype(np.int32)
    for level in np.arange(np.ceil(_NECK * depth.max()), -1, -1):
        flooded = depth[1:-1, 1:-1] > level
        while (reached := flooded & (inner == 0) & ((beside := _beside(parts)) > 0)).any():
            inner[reached] = beside[reached]
    return inner


def _beside(parts: Array) -> Array:
    down, across = np.maximum(parts[:-2, 1:-1], parts[2:, 1:-1]), np.maximum(parts[1:-1, :-2], parts[1:-1, 2:])
    return np.asarray(np.maximum(down, across))


def at_notches(blob: Array, usual_area: float) -> Array:
    """Long seeds side by side have no neck, but a notch at each end of where they meet. Cuts from one to the other."""
    if blob.sum() < OVERSIZE * usual_area:
        return blob.astype(np.int32)
    # How deep each pixel outside the blob lies in a place that a large disc cannot reach.
    radius = int(np.sqrt(usual_area)) + 1
    away = np.asarray(ndimage.distance_transform_edt(np.pad(~blob, radius + 1, constant_values=True)))
    depth = np.asarray(ndimage.distance_transform_edt(away <= radius))[(slice(radius + 1, -radius - 1),) * 2] - radius
    notches, count = ndimage.label(~blob & (depth >= _LEAST_NOTCH), ALL_WAYS)
    tips = [np.array(tip) for tip in ndimage.maximum_position(depth, notches, np.arange(1, count + 1))] if count else []
    y, x = np.indices(blob.shape)
    pairs = sorted(combinations(tips[:_MOST_NOTCHES], 2), key=lambda pair: np.hypot(*(pair[0] - pair[1])))
    for start, end in pairs:
        side = (y - start[0]) * (end[1] - start[1]) > (x - start[1]) * (end[0] - start[0])
        one, other = blob & side, blob & ~side
        if all(half.sum() >= usual_area / 2 and ndimage.label(half, ALL_WAYS)[1] == 1 for half in (one, other)):
            first = at_notches(one, usual_area)
            return np.where(other, at_notches(other, usual_area) + first.max(), first)
    return blob.astype(np.int32)
