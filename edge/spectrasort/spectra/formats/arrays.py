"""Finding spectra, their wavelengths and their labels among the named arrays of a MATLAB or NumPy file."""

import re
from collections.abc import Mapping

import numpy as np

from spectrasort.errors import InputError, some
from spectrasort.spectra.formats import Source
from spectrasort.spectra.formats.layout import band, scale_of
from spectrasort.spectra.formats.numbers import Notation
from spectrasort.spectra.formats.part import MIN_BANDS, Part, texts
from spectrasort.spectra.formats.words import (
    AXIS_NAME,
    AxisScale,
    axis_strength,
    scale_in,
    signal_in,
    smoother_across,
)
from spectrasort.spectra.spectra import Array
from spectrasort.text import find

_AXIS_VARIABLE = re.compile(r"axis|varlab|bands", re.I)
_ROLES = {"label": ("label", "labels", "class", "classes", "y"), "group": ("group", "groups")}


def among(variables: Mapping[str, Array], source: Source) -> Part:
    arrays = {name: np.squeeze(array) for name, array in variables.items() if array.size}
    vectors = {name: array for name, array in arrays.items() if array.ndim == 1}
    axes = {name: axis for name, vector in vectors.items() if (axis := _as_axis(name, vector)) is not None}
    numeric = {name: array for name, array in arrays.items() if array.dtype.kind in "fiu"}
    matrices = {name: array for name, array in numeric.items() if array.ndim == 2 and max(array.shape) >= MIN_BANDS}
    if not matrices:  # a single spectrum
        wavelengths = max(axes, key=_is_named_axis, default=None)
        matrices = {name: array[None] for name, array in numeric.items() if array.ndim == 1 and name != wavelengths}
    name = _choose(matrices, source)
    matrix = matrices[name].astype(float)
    fitting = [other for other, axis in axes.items() if len(axis) in matrix.shape and other != name]
    if not fitting:
        return _with_own_axis(matrix, source)
    best = max(fitting, key=lambda other: (_is_named_axis(other), _kinship(name, other), len(axes[other])))
    square = matrix.shape[0] == matrix.shape[1]
    if len(axes[best]) != matrix.shape[1] or (square and not smoother_across(matrix)):
        matrix = matrix.T
    others = [other for other, array in matrices.items() if other != name and len(axes[best]) in array.shape]
    # A vector belongs with the set of spectra whose name is most like its own, as Validation_Y with Validation_X.
    columns = {
        other: texts(vector.tolist())
        for other, vector in vectors.items()
        if len(vector) == len(matrix) and other != best
        if all(
            _kinship(name, other) >= _kinship(rival, other) or len(vector) not in matrices[rival].shape
            for rival in others
        )
    }
    for role, spellings in _ROLES.items():
        spelt = next(filter(None, (find(spelling, map(_leaf, columns)) for spelling in spellings)), None)
        own = next((other for other in columns if _leaf(other) == spelt), None)
        if own and not any("." in cell for cell in columns[own] if vectors[own].dtype.kind == "f"):
            columns[role] = columns.pop(own)
    said = {_leaf(other).lower(): str(array) for other, array in arrays.items() if array.ndim == 0}
    scales = [scale_of(map(str, vectors[best]), str(source)), scale_in(said.get("unit", best.replace("_", " ")))]
    notes = (
        (f"read {name} and not {some(others)}; name another as in {source.path.name}:{others[0]}",) if others else ()
    )
    return Part(
        matrix,
        axes[best],
        next((scale for scale in scales if scale.unit), AxisScale()),
        signal_in(said.get("signal", _leaf(name))),
        columns,
        notes=() if source.part else notes,
    )


def _choose(matrices: Mapping[str, Array], source: Source) -> str:
    if not matrices:
        raise InputError(f"{source} holds no matrix of numbers. Save the spectra as one, beside their `wavelengths`.")
    if not source.part:
        return max(matrices, key=lambda name: matrices[name].size)
    if chosen := find(source.part, matrices) or find(f"{source.part}.data", matrices):
        return chosen
    raise InputError(f'{source.path} has no matrix "{source.part}", only {some(list(matrices))}.')


def _leaf(name: str) -> str:
    return name.rpartition(".")[2]


def _kinship(name: str, other: str) -> int:
    """How many letters two names begin with alike."""
    return next(
        (at for at, pair in enumerate(zip(name, other, strict=False)) if len(set(pair)) > 1), min(len(name), len(other))
    )


def _is_named_axis(name: str) -> bool:
    return bool(AXIS_NAME.search(_leaf(name)) or _AXIS_VARIABLE.search(name))


def _as_axis(name: str, vector: Array) -> Array | None:
    if vector.dtype.kind not in "fiuUS" or len(vector) < MIN_BANDS:
        return None
    numbers = [band(cell, Notation()) for cell in texts(vector.tolist())] if vector.dtype.kind in "US" else vector
    axis = np.array(numbers, float)
    return axis if axis_strength(axis) + _is_named_axis(name) >= 2 else None


def _with_own_axis(matrix: Array, source: Source) -> Part:
    """A matrix whose first row or first column is the wavelengths."""
    ways = [way for way in (matrix, matrix.T) if len(way) > 1 and way.shape[1] >= MIN_BANDS]
    # Raw counts can rise all the way too, but then the next spectrum would.
    ways = [
        way
        for way in ways
        if axis_strength(way[0]) == 2 and (len(way) < 3 or min(map(axis_strength, way[1:3])) < 2 or _even(way[0]))
    ]
    if not ways:
        raise InputError(
            f"{source} has a {matrix.shape[0]} × {matrix.shape[1]} matrix but no wavelengths for it. "
            "Save them beside it as `wavelengths`, or as its first row."
        )
    way = max(ways, key=lambda way: smoother_across(way[1:]))
    return Part(way[1:], way[0])


def _even(axis: Array) -> bool:
    steps = np.diff(axis)
    return bool(np.abs(np.diff(steps)).max() <= 0.1 * np.abs(steps).mean())
