"""NumPy's .npy and .npz. Pickled arrays are refused: loading one would run its code."""

import io
import math
import sys
from collections.abc import Iterator
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy

from spectrasort.errors import InputError
from spectrasort.spectra.formats import Source
from spectrasort.spectra.formats.arrays import among
from spectrasort.spectra.formats.layout import band
from spectrasort.spectra.formats.numbers import Notation
from spectrasort.spectra.formats.part import Part
from spectrasort.spectra.spectra import Array


def read(source: Source) -> Iterator[Part]:
    content = source.content()
    if content.startswith(b"PK"):
        with source.archive(content) as archive:
            members = {name.removesuffix(".npy"): archive.read(name) for name in archive.namelist()}
    else:
        members = {"array": content}
    variables: dict[str, Array] = {}
    for name, member in members.items():
        array = _load(member, name, source)
        variables |= _fields(array) if array.dtype.names else {name: array}
    for name, array in variables.items():
        if (
            array.dtype.kind == "U"
            and (array.astype(array.dtype.newbyteorder("=")).ravel().view("u4") > sys.maxunicode).any()
        ):
            raise InputError(f"{source} is damaged: {name} holds text that is not Unicode. Copy or export it again.")
    yield among(variables, source)


def _load(content: bytes, name: str, source: Source) -> Array:
    stream = io.BytesIO(content)
    try:
        header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, by_column, kind = header(stream, max_header_size=1 << 22)  # type: ignore[call-arg,unused-ignore]
    except (ValueError, SyntaxError, TypeError, TokenError) as error:
        raise InputError(f"{source} is not a NumPy file, or is damaged ({error}).") from None
    if kind.hasobject:
        raise InputError(f"{source}: {name} holds Python objects, which are unsafe to load. Save it with .astype(str).")
    if (
        min(shape, default=0) < 0
        or not kind.itemsize
        or math.prod(shape) * kind.itemsize > len(content) - stream.tell()
    ):
        raise source.cut_short(f"an array of {shape}")
    return np.frombuffer(content, kind, math.prod(shape), stream.tell()).reshape(shape, order="F" if by_column else "C")


def _fields(records: Array) -> dict[str, Array]:
    """A record array is a table whose fields are the header."""
    names = records.dtype.names or ()
    bands = [name for name in names if band(name, Notation()) is not None]
    fields = {name: records[name] for name in names if name not in bands}
    if bands:
        fields |= {"spectra": np.stack([records[name] for name in bands], axis=-1), "wavelengths": np.array(bands)}
    return fields
