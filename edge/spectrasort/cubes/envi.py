"""ENVI cubes: a text header beside raw numbers, which are mapped and never loaded whole."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spectrasort.errors import InputError
from spectrasort.spectra.formats.part import MAX_BANDS
from spectrasort.spectra.formats.words import AxisScale, scale_in
from spectrasort.spectra.signal import Unit
from spectrasort.spectra.spectra import Array
from spectrasort.text import decode, key

MAX_HEADER_BYTES = 16 << 20
MAX_PIXELS = 100_000_000
"""Of one band. Finding objects holds a few pictures of this size."""

_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_AXES = {"bil": "lbs", "bip": "lsb", "bsq": "bls"}
"""Lines, samples and bands, slowest first."""
_DATA_SUFFIXES = ("", ".raw", ".img", ".dat", ".bil", ".bip", ".bsq", ".bin", ".cube", ".hyspex", ".envi", ".float")
_FIELD = re.compile(r"^[ \t]*([^=;\n{}]{1,80})=[ \t]*(?:\s{0,8}\{([^{}]*)\}|(.*))", re.M)
_NUMBER = re.compile(r"(?<![\w.])\d+\.?\d*(?:e[-+]?\d+)?", re.I)


@dataclass(frozen=True, eq=False)
class Cube:
    header: Path
    data: Path
    shape: tuple[int, int, int]
    """Lines, samples and bands."""
    interleave: str
    dtype: np.dtype[np.generic]
    offset: int
    wavelengths: Array | None
    unit: Unit
    scale: float | None
    """What a reflectance of 1 is stored as, where the header says."""
    ignored: float | None
    """The value that stands for no value."""

    def __str__(self) -> str:
        return str(self.header)

    def view(self) -> Array:
        """By line, sample and band. Take one for each few lines: pages that were read stay in memory while it lives."""
        axes, sizes = _AXES[self.interleave], dict(zip("lsb", self.shape, strict=True))
        mapped = np.memmap(self.data, self.dtype, "r", self.offset, tuple(sizes[axis] for axis in axes))
        return np.asarray(mapped).transpose([axes.index(axis) for axis in "lsb"])

    def read(self, lines: slice, samples: slice = slice(None), bands: slice | Array = slice(None)) -> Array:
        """As float32, with NaN where there is no value."""
        stored = self.view()[lines, samples][..., bands]
        values = stored.astype(np.float32)
        if self.ignored is not None:
            values[stored == self.ignored] = np.nan
        if self.scale:
            values /= self.scale
        return values

    @property
    def is_raw(self) -> bool:
        """Whole numbers with no scale are a detector's counts."""
        return self.dtype.kind != "f" and not self.scale


def header_of(path: Path) -> Path | None:
    """The header, if `path` is either file of a cube."""
    if path.suffix.lower() == ".hdr":
        return path
    names = [path.name + suffix for suffix in (".hdr", ".HDR")]
    if path.suffix.lower() in _DATA_SUFFIXES:
        names += [path.stem + suffix for suffix in (".hdr", ".HDR")]
    return next((header for name in names if (header := path.parent / name).is_file()), None)


def open_cube(path: Path) -> Cube:
    """`path` is the header or the data file."""
    path.stat()
    if (header := header_of(path)) is None:
        raise InputError(f"{path} has no ENVI header beside it. Name the cube's .hdr file.")
    fields = _fields(header)

    def number(name: str, default: float | None = None) -> float:
        if default is None and name not in fields:
            raise InputError(f"{header} does not give `{name}`. Add it, or export the cube again.")
        try:
            return float(fields[name].replace(",", ".") if fields.get(name) else default)  # type: ignore[arg-type]
        except (ValueError, TypeError):
            raise InputError(f'{header}: `{name}` is "{fields[name][:40]}", which is not a number.') from None

    sizes = {name: number(name) for name in ("lines", "samples", "bands")} | {
        "header offset": number("header offset", 0)
    }
    for name, size in sizes.items():
        if not (size.is_integer() and size >= (name != "header offset")):
            raise InputError(f"{header}: `{name}` is {size:g}, which is not a size. Export the cube again.")
    lines, samples, bands, offset = map(int, sizes.values())
    interleave, kind = fields.get("interleave", "bsq" if bands == 1 else "").lower(), number("data type")
    if interleave not in _AXES or kind not in _TYPES:
        raise InputError(
            f"{header} has data type {kind:g} and interleave {interleave or 'none'}. "
            "Only real numbers in bil, bip or bsq are read."
        )
    dtype = np.dtype(("<" if number("byte order", 0) == 0 else ">") + _TYPES[int(kind)])
    data = _data_file(header) if path == header else path
    if (needed := offset + lines * samples * bands * dtype.itemsize) > (size := data.stat().st_size):
        raise InputError(
            f"{header} claims {lines} × {samples} × {bands} values in {needed:,} bytes, "
            f"but {data.name} holds {size:,}. Copy the cube again."
        )
    if lines * samples > MAX_PIXELS or bands > MAX_BANDS:
        raise InputError(f"{header} is over the limit of {MAX_PIXELS:,} pixels or {MAX_BANDS:,} bands. Split it.")
    scale = number("reflectance scale factor", 0)
    ignored = number("data ignore value") if fields.get("data ignore value") else None
    axis, unit = _axis(fields, bands, header)
    return Cube(header, data, (lines, samples, bands), interleave, dtype, offset, axis, unit, scale or None, ignored)


def _fields(header: Path) -> dict[str, str]:
    with header.open("rb") as stream:
        content = stream.read(MAX_HEADER_BYTES + 1)
    text = "\n".join(decode(content, header).splitlines()) if len(content) <= MAX_HEADER_BYTES else ""
    if not text.lstrip().upper().startswith("ENVI"):
        raise InputError(
            f"{header} is not an ENVI header: text of up to {MAX_HEADER_BYTES >> 20} MiB that begins ENVI."
        )
    return {key(name): (listed or single).strip() for name, listed, single in _FIELD.findall(text)}


def _data_file(header: Path) -> Path:
    for suffix in (*_DATA_SUFFIXES, *map(str.upper, _DATA_SUFFIXES)):
        if (data := header.with_name(header.stem + suffix)).is_file():
            return data
    raise InputError(f"{header} has no data file beside it, such as {header.stem}.raw. Copy both files of the cube.")


def _axis(fields: dict[str, str], bands: int, header: Path) -> tuple[Array | None, Unit]:
    listed, units = fields.get("wavelength") or fields.get("wavelengths"), fields.get("wavelength units", "")
    if listed:
        numbers = _NUMBER.findall(listed)
        if len(numbers) != bands:
            raise InputError(f"{header} lists {len(numbers)} wavelengths for {bands} bands. Export the cube again.")
        axis = np.array(numbers, float)
    else:
        # A name is `422.16 (423.84)` or `Band 1 (0.42 um)`: the number with a unit, or else the first.
        names = fields.get("band names", "").split(",")
        found = [
            re.search(r"([\d.]*\d) ?(?:nm|nano|[µμu]m|micro)", name, re.I) or re.match(r"\W*(\d+\.?\d*)", name)
            for name in names
        ]
        axis, units = np.array([match[1] for match in found if match], float), f"{units} {names[0]}"
        if len(axis) != bands or ((axis == np.arange(bands) + axis[0]).all() and axis[0] <= 1):
            return None, Unit.NM
    scale = scale_in(units)
    if not scale.unit and axis.max() < 30 and (axis % 1).any():  # no camera sees 30 nm
        scale = AxisScale(Unit.NM, 1000)
    return scale(axis), scale.unit or Unit.NM
