"""Groups that follow from where spectra came from. Validation would leak without them."""

from collections import Counter
from dataclasses import replace

import numpy as np

from spectrasort.spectra.spectra import Spectra
from spectrasort.text import find, key


def grouped_by_file(spectra: Spectra) -> Spectra:
    """Where each class has several files and each file one class, a file's spectra are scans of one item."""
    if spectra.place != "file" or spectra.labels is None or spectra.groups is not None:
        return spectra
    files = spectra.metadata[find("file", spectra.metadata) or "file"]
    pairs = set(zip(spectra.labels, files, strict=True))
    if len(set(files)) == len(pairs) < len(spectra) and min(Counter(label for label, _ in pairs).values()) > 1:
        return replace(spectra, groups=files, notes=(*spectra.notes, "took the spectra of each file as one group"))
    return spectra


def object_group(cube: str, number: object) -> str:
    return f"{cube} #{number}"


def grouped_by_cube(spectra: Spectra) -> Spectra:
    """Where a whole cube has one label, its lighting would give the label away, so its objects become one group.

    This also holds for labels that were typed into the table after `extract` wrote it.
    """
    if spectra.labels is None or spectra.groups is None or not {"cube", "object"} <= spectra.metadata.keys():
        return spectra
    cubes, objects = spectra.metadata["cube"], spectra.metadata["object"]
    classes = Counter(cube for cube, label in set(zip(cubes, map(key, spectra.labels), strict=True)) if label)
    rows = zip(cubes, objects, spectra.groups, strict=True)
    joined = np.array([classes[cube] == 1 and key(group) == key(object_group(cube, n)) for cube, n, group in rows])
    return replace(spectra, groups=np.where(joined, cubes, spectra.groups))
