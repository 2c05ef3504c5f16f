"""Thermo Galactic SPC: the new header in either byte order, and the old one."""

import struct
from collections.abc import Iterator

import numpy as np

from spectrasort.errors import InputError
from spectrasort.spectra.formats import Source
from spectrasort.spectra.formats.part import Part
from spectrasort.spectra.formats.words import AxisScale, Stated, scale_in, signal_in
from spectrasort.spectra.signal import Signal, Unit
from spectrasort.spectra.spectra import Array

_SHORT_VALUES, _MANY, _OWN_LABELS, _OWN_AXES, _LISTED_AXIS = 0x01, 0x04, 0x20, 0x40, 0x80
_FLOAT = -128  # in place of an exponent
_BYTE_ORDERS, _OLD = {0x4B: "<", 0x4C: ">"}, 0x4D
_SUBHEADER_BYTES = 32
_SCALES = {
    0: AxisScale(),
    1: AxisScale(Unit.WAVENUMBER),
    2: AxisScale(Unit.NM, 1000),
    3: AxisScale(Unit.NM),
    13: AxisScale(Unit.WAVENUMBER),
}
_SIGNALS = {
    2: Stated(Signal.ABSORBANCE),
    4: Stated(Signal.COUNTS),
    10: Stated(Signal.ABSORBANCE),  # log(1/R)
    128: Stated(Signal.TRANSMITTANCE),
    129: Stated(Signal.REFLECTANCE),
}


class _Reader:
    def __init__(self, content: bytes, order: str, position: int, source: Source) -> None:
        self.content, self.order, self.position, self.source = content, order, position, source

    def take(self, kind: str, count: int) -> Array:
        start, self.position = self.position, self.position + count * int(kind[1])
        if count <= 0 or self.position > len(self.content):
            raise self.source.cut_short(f"more than its {len(self.content):,} bytes")
        return np.frombuffer(self.content, self.order + kind, count, start)


def read(source: Source) -> Iterator[Part]:
    content = source.content()
    version = content[1] if len(content) >= 256 else None
    if version == _OLD:
        yield _old(content, source)
    elif version in _BYTE_ORDERS and len(content) >= 512:
        yield from _new(content, _BYTE_ORDERS[version], source)
    else:
        raise InputError(f"{source} is not a Galactic SPC file; Shimadzu's share the suffix. Export it as text.")


def _new(content: bytes, order: str, source: Source) -> Iterator[Part]:
    flags, exponent, count, first, last, spectra, x_kind, y_kind = struct.unpack_from(f"{order}B2xbIddIBB", content)
    scale, stated = _meaning(x_kind, y_kind, content[218:248] if flags & _OWN_LABELS else b"", source)
    spectra = max(spectra, 1) if flags & _MANY else 1
    if spectra * _SUBHEADER_BYTES > len(content):
        raise source.cut_short(f"{spectra:,} spectra")
    reader, rows = _Reader(content, order, 512, source), []
    axis = reader.take("f4", count) if flags & _LISTED_AXIS and not flags & _OWN_AXES else None
    for number in range(1, spectra + 1):
        own_exponent, own_count = struct.unpack_from(f"{order}xb14xI", reader.take("u1", _SUBHEADER_BYTES).tobytes())
        if flags & _OWN_AXES:
            axis, count = reader.take("f4", own_count), own_count
        power = own_exponent if flags & _MANY and exponent != _FLOAT else exponent
        if power == _FLOAT:
            values = reader.take("f4", count).astype(float)
        else:
            size = 2 if flags & _SHORT_VALUES else 4
            values = reader.take(f"i{size}", count) * 2.0 ** (power - 8 * size)
        if flags & _OWN_AXES and axis is not None:
            yield Part(values[None], axis, scale, stated, lines=np.array([number]), place="subfile")
        else:
            rows.append(values)
    if rows:
        yield Part(np.array(rows), np.linspace(first, last, count) if axis is None else axis, scale, stated)


def _old(content: bytes, source: Source) -> Part:
    flags, exponent, points, first, last, x_kind, y_kind = struct.unpack_from("<BxhfffBB", content)
    if not 0 < points <= len(content) or abs(exponent) > 128:
        raise source.cut_short(f"{points:g} points")
    count, reader, rows = int(points), _Reader(content, "<", 224, source), []
    size = 2 if flags & _SHORT_VALUES else 4
    # This header does not count its spectra: they fill the file.
    for _ in range(max((len(content) - 224) // (_SUBHEADER_BYTES + size * count), 1) if flags & _MANY else 1):
        own_exponent = int(reader.take("i1", _SUBHEADER_BYTES)[1])
        words = reader.take("i2", count * size // 2).astype(np.int64)
        whole = words if size == 2 else words[::2] * 65536 + words[1::2] % 65536  # the high word comes first
        rows.append(whole * 2.0 ** ((own_exponent if flags & _MANY else exponent) - 8 * size))
    return Part(np.array(rows), np.linspace(first, last, count), *_meaning(x_kind, y_kind, b"", source))


def _meaning(x_kind: int, y_kind: int, labels: bytes, source: Source) -> tuple[AxisScale, Stated]:
    """Labels in the file's own words go before its codes."""
    x_label, y_label, *_ = [*labels.decode("latin-1").split("\0"), ""]
    scale, stated = scale_in(x_label), signal_in(y_label)
    if not scale.unit and x_kind not in _SCALES:
        raise InputError(f"{source} has an axis that is neither wavelength nor wavenumber (SPC type {x_kind}).")
    return scale if scale.unit else _SCALES[x_kind], stated if stated.signal else _SIGNALS.get(y_kind, Stated())
