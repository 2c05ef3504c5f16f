"""Ocean's ProcSpec: a zip around an XML dump of each step that led to the spectrum."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

import numpy as np

from spectrasort.errors import InputError
from spectrasort.spectra.formats import Source
from spectrasort.spectra.formats.part import Part
from spectrasort.spectra.formats.words import AxisScale, Stated, signal_in
from spectrasort.spectra.signal import Unit
from spectrasort.spectra.spectra import Array

MAX_XML_BYTES = 64 << 20
# The dump holds the locale's currency and per-mille signs as raw bytes, which no XML parser takes.
_ILLEGAL = re.compile(rb"[^\t\n\r -~]|&#[^;]{1,8};")

Element = ElementTree.Element


def read(source: Source) -> Iterator[Part]:
    try:
        yield _last_step(ElementTree.fromstring(_ILLEGAL.sub(b"", _xml(source))))
    except InputError:
        raise
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{source} is not a ProcSpec file, or is damaged ({error}). Export it as text.") from None


def _xml(source: Source) -> bytes:
    content = source.content()
    if content.startswith(b"PK"):
        with source.archive(content) as archive:
            names = [name for name in archive.namelist() if re.search(r"ps_[^/]*\.xml$", name)]
            if len(names) != 1:
                raise ValueError(f"it holds {len(names)} spectra")
            with archive.open(names[0]) as member:
                content = member.read(MAX_XML_BYTES + 1)
    if len(content) > MAX_XML_BYTES:
        raise InputError(f"{source} unpacks to over {MAX_XML_BYTES >> 20} MiB, the limit for one measurement.")
    if b"<!DOCTYPE" in content:
        raise ValueError("it declares entities")
    return content


def _last_step(root: Element) -> Part:
    parents = {child: parent for parent in root.iter() for child in parent}

    def follow(element: Element) -> Element:
        """An array that was written before is given as a relative path to it."""
        for step in filter(None, element.get("reference", "").split("/")):
            tag, _, index = step.rstrip("]").partition("[")
            element = parents[element] if tag == ".." else [c for c in element if c.tag == tag][int(index or 1) - 1]
        return element

    def numbers(tag: str, within: Element) -> Array:
        return np.array([cell.text for cell in follow(next(iter(within.iter(tag)), Element(tag)))], float)

    steps = root.findall("certificates/*[processedPixels]") or root.findall(".//*[processedPixels]")
    step = steps[-1] if steps else root
    values = numbers("processedPixels" if steps else "pixelValues", step)
    axis, units = numbers("processedWavelengths", step), {child.tag: child.get("class", "") for child in step}
    # The axis of a step may be in pixels or Raman shifts; the spectrometer's own is always in nm.
    if not len(axis) or "Wavelength" not in units.get("xUnits", ""):
        axis = numbers("channelWavelengths", root)
    if len(axis) != len(values):
        raise ValueError(f"{len(axis)} wavelengths for {len(values)} values")
    signal = signal_in(re.sub(r"(?=[A-Z])", " ", units.get("yUnits", "").rpartition(".")[2])).signal
    return Part(values[None], axis, AxisScale(Unit.NM), Stated(signal, True if signal and signal.is_ratio else None))
