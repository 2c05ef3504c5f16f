"""MATLAB files, with structs, cells and PLS_Toolbox data sets opened out into named arrays."""

import io
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from spectrasort.errors import InputError
from spectrasort.extras import require_extra
from spectrasort.spectra.formats import Source
from spectrasort.spectra.formats.arrays import among
from spectrasort.spectra.formats.part import Part
from spectrasort.spectra.spectra import Array

MAX_DEPTH = 8

_Named = Iterator[tuple[str, Array]]


def read(source: Source) -> Iterator[Part]:
    require_extra("matlab", f"Reading {source}")
    content = source.content()
    is_hdf5 = b"\x89HDF" in (content[:4], content[512:516])
    try:
        variables = dict((_version_7_3 if is_hdf5 else _version_5)(io.BytesIO(content), source))
    except InputError:
        raise
    except Exception as error:  # SciPy raises a dozen kinds for a damaged file
        raise InputError(f"{source} is not a MATLAB file, or is damaged ({error}). Save it again.") from None
    yield among(variables, source)


def _version_5(stream: Any, source: Source) -> _Named:
    from scipy.io import loadmat, whosmat

    listing: Any = whosmat(stream)
    source.check_size(8 * sum(math.prod(shape) for _, shape, _ in listing))
    stream.seek(0)
    for name, value in loadmat(stream).items():
        if not name.startswith("__"):
            yield from _opened(name, value, MAX_DEPTH)


def _opened(name: str, value: Any, depth: int) -> _Named:
    if not isinstance(value, np.ndarray) or not depth:
        return
    if value.dtype.names:
        for field in value.dtype.names:
            yield from _opened(f"{name}.{field}", value[field], depth - 1)
    elif value.dtype != object:
        yield name, np.asarray(value)
    else:
        yield from _cells(name, [dict(_opened("", cell, depth - 1)) for cell in value.ravel()])


def _cells(name: str, cells: list[dict[str, Array]]) -> _Named:
    """Cells that each hold one word, one number or one spectrum make an array. Others are named by their number."""
    plain = [np.squeeze(cell[""]) if cell[""].size else np.array("") for cell in cells if list(cell) == [""]]
    if len(plain) == len(cells) > 1 and len({array.shape for array in plain}) == 1 and plain[0].ndim < 2:
        yield name, np.array([array.tolist() for array in plain])
        return
    for number, cell in enumerate(cells, 1):
        for rest, array in cell.items():
            yield (f"{name}{{{number}}}{rest}" if len(cells) > 1 else name + rest), array


def _version_7_3(stream: io.BytesIO, source: Source) -> _Named:
    import h5py

    size = 0

    def opened(name: str, node: Any, depth: int) -> _Named:
        nonlocal size
        if not depth or node is None or node.attrs.get("MATLAB_empty"):
            return
        if isinstance(node, h5py.Group):
            for field in node:
                if not field.startswith("#") and isinstance(node.get(field, getlink=True), h5py.HardLink):
                    yield from opened(
                        f"{name}.{field}".lstrip(".") if node == file else f"{name}.{field}", node[field], depth - 1
                    )
            return
        source.check_size(size := size + 8 * node.size + 1024)
        if node.external or node.is_virtual:  # these would read other files
            return
        value = np.asarray(node[()]).T
        if h5py.check_ref_dtype(node.dtype):
            yield from _cells(name, [dict(opened("", file[cell], depth - 1)) for cell in value.ravel()])
        elif node.attrs.get("MATLAB_class") in (b"char", "char"):
            yield name, np.array(["".join(map(chr, row)) for row in np.atleast_2d(value)])
        else:
            yield name, value.astype(bytes) if value.dtype == object else value

    with h5py.File(stream) as file:
        yield from opened("", file, MAX_DEPTH)
