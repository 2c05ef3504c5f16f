"""From a mask to numbered objects, and from objects to the regions of a grid."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from spectrasort.cubes.touching import ALL_WAYS, OVERSIZE, at_necks, at_notches
from spectrasort.spectra.spectra import Array

_LEAST_AREA = 9
_DEBRIS_SHARE = 0.1  # of the area of the usual object
_PINHOLE_AREA = 4


def find_objects(height: Array, threshold: float, min_area: int | None, split: bool) -> Array:
    """A number for each pixel over the threshold, from 1 in reading order; 0 elsewhere."""
    blobs = ndimage.label(_without_holes(height, threshold))[0]
    if split:
        _divide(blobs, 2 * (min_area or _LEAST_AREA), at_necks)
        usual = usual_area(blobs)
        _divide(blobs, OVERSIZE * usual, lambda blob: at_notches(blob, usual))
    areas = np.bincount(blobs.ravel())[1:]
    min_area = min_area or max(_LEAST_AREA, int(_DEBRIS_SHARE * usual_area(blobs)))
    boxes = ndimage.find_objects(blobs)
    order = _reading_order({int(index) + 1: boxes[index] for index in np.flatnonzero(areas >= min_area)})
    numbers = np.zeros(len(areas) + 1, np.int32)
    numbers[order] = np.arange(1, len(order) + 1)
    return numbers[blobs]


def usual_area(objects: Array) -> float:
    """The median by width, so that neither much dust nor one large thing sets it."""
    areas = np.bincount(objects.ravel())[1:]
    areas = np.sort(areas[areas >= _LEAST_AREA])
    widths = np.cumsum(np.sqrt(areas))
    return float(areas[np.searchsorted(widths, widths[-1] / 2)]) if len(areas) else _LEAST_AREA


def _divide(blobs: Array, least_area: float, parts_of: Callable[[Array], Array]) -> None:
    areas, count = np.bincount(blobs.ravel()), blobs.max()
    for number, box in enumerate(ndimage.find_objects(blobs), 1):
        if areas[number] >= least_area:
            parts = parts_of(blobs[box] == number)
            blobs[box][parts > 1] = parts[parts > 1] + count - 1
            count += parts.max() - 1


def _without_holes(height: Array, threshold: float) -> Array:
    """A dark spot on a seed is part of it. The gap inside a ring of seeds is as dark as the background, and is not."""
    mask = height > threshold
    holes, count = ndimage.label(np.pad(~mask, 1, constant_values=True), ALL_WAYS)
    if count < 2 or mask.all():
        return mask
    holes, level = holes[1:-1, 1:-1], np.nanmedian(height[~mask][::7])
    inner = holes > 1
    lowest = np.full(count + 1, np.inf)
    np.fmin.at(lowest, holes[inner], height[inner])
    fill = (np.bincount(holes[inner], minlength=count + 1) <= _PINHOLE_AREA) | (lowest > (level + threshold) / 2)
    return np.asarray(mask | (inner & fill[holes]))


def _reading_order(boxes: dict[int, tuple[slice, ...]]) -> list[int]:
    """Row by row: an object is in a row if its middle is no lower than the bottom of the row's highest."""
    middle = {number: [(side.start + side.stop) / 2 for side in box] for number, box in boxes.items()}
    row, bottom = {}, -1
    for number in sorted(boxes, key=lambda number: middle[number][0]):
        bottom = row[number] = bottom if middle[number][0] <= bottom else boxes[number][0].stop
    return sorted(boxes, key=lambda number: (row[number], middle[number][1]))


def grid_regions(objects: Array, size: int) -> tuple[Array, Array]:
    """Numbered squares that lie wholly inside one object, and the object of each."""
    regions, owners = np.zeros_like(objects), list[int]()
    for number, box in enumerate(ndimage.find_objects(objects), 1):
        rows, columns = ((side.stop - side.start) // size for side in box)
        top, left = (side.start + (side.stop - side.start) % size // 2 for side in box)
        window = np.s_[top : top + rows * size, left : left + columns * size]
        inside = (objects[window] == number).reshape(rows, size, columns, size).all(axis=(1, 3))
        numbers = np.where(inside, len(owners) + np.cumsum(inside).reshape(inside.shape), 0)
        regions[window] += numbers.repeat(size, 0).repeat(size, 1).astype(regions.dtype)
        owners += [number] * int(inside.sum())
    return regions, np.array(owners, int)
