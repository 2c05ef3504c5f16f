"""Making one table of spectra from several places, and trimming its dead bands."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from spectrasort.errors import InputError, some
from spectrasort.spectra.formats.part import MAX_VALUES, MIN_BANDS
from spectrasort.spectra.resample import Resampler, describe_range
from spectrasort.spectra.signal import LEAST_PERCENT, MOST_SHARE
from spectrasort.spectra.spectra import Array, Spectra
from spectrasort.text import key

_LEAST_SHARED = 0.5  # of each range. With less in common, they are not one kind of measurement


def merge(parts: Iterable[Spectra], source: str) -> Spectra:
    """The parts in order, on the first one's wavelengths. Parts that state no signal are taken to have the others'."""
    heads: list[Spectra] = []
    blocks: list[Array] = []
    count = 0
    for _, run in groupby(alike(parts), lambda part: part.wavelengths.tobytes()):
        # Growing one buffer, and keeping each part without its values, halves the memory that a large table takes.
        buffer = bytearray()
        for part in run:
            if (count := count + part.values.size) > MAX_VALUES:
                raise InputError(f"{source} holds over {MAX_VALUES:,} values, the limit for one table. Split it.")
            buffer += np.ascontiguousarray(part.values).data
            heads.append(replace(part, values=np.broadcast_to(0.0, part.values.shape)))
        blocks.append(np.frombuffer(buffer).reshape(-1, len(part.wavelengths)))
    first, stating = heads[0], next((head for head in heads if head.signal), heads[0])
    notes = [note for head in heads for note in head.notes]
    if stating.signal and (silent := {head.source for head in heads if not head.signal} - {stating.source}):
        notes.append(f"took as {stating.signal} what states no signal: {some(sorted(silent), 3)}")
    values, grid = (blocks[0], first.wavelengths) if len(blocks) == 1 else _on_one_grid(heads, blocks)
    if len(blocks) > 1:
        shared = describe_range(grid, first.unit)
        notes.append(f"resampled to the wavelengths of {first.source}, over the {shared} that all share")
    spellings = {key(name): name for head in reversed(heads) for name in head.metadata}
    metadata = [{key(name): cells for name, cells in head.metadata.items()} for head in heads]
    return Spectra(
        values,
        grid,
        _column([head.labels for head in heads], heads),
        _column([head.groups for head in heads], heads),
        stating.signal,
        first.unit,
        {
            spellings[name]: _filled([own.get(name) for own in metadata], heads)
            for name in dict.fromkeys(name for own in metadata for name in own)
        },
        source,
        None if any(head.lines is None for head in heads) else _filled([head.lines for head in heads], heads),
        first.place,
        any(head.percent for head in heads) or None,
        tuple(dict.fromkeys(notes)),
    )


def alike(parts: Iterable[Spectra]) -> Iterator[Spectra]:
    """The parts, for as long as they agree in unit and signal."""
    seen: dict[str, dict[str, str]] = {"unit": {}, "signal": {}, "scale": {}}
    for part in parts:
        # No file states that it is not in percent; it shows only in the values.
        known = part.values[0][np.isfinite(part.values[0])]
        level = float(np.median(known)) if known.size else np.nan
        scale = None
        if part.percent and level >= LEAST_PERCENT:
            scale = "values in percent"
        elif not part.percent and level < MOST_SHARE and (part.signal is None or part.signal.is_ratio):
            scale = "values from 0 to 1"
        for kind, said in {"unit": f"an axis in {part.unit}", "signal": part.signal, "scale": scale}.items():
            if said:
                seen[kind].setdefault(said, part.source)
            if len(seen[kind]) > 1:
                hint = ", or say --unit if one does not state its own" if kind == "unit" else ""
                both = " and ".join(f"{source} has {said}" for said, source in seen[kind].items())
                raise InputError(f"{both}. One table cannot mix them: keep them apart{hint}.")
        yield part


def _on_one_grid(heads: Sequence[Spectra], blocks: Sequence[Array]) -> tuple[Array, Array]:
    owners = [next(run) for _, run in groupby(heads, lambda head: head.wavelengths.tobytes())]
    latest, earliest = max(owners, key=lambda o: o.wavelengths[0]), min(owners, key=lambda o: o.wavelengths[-1])
    low, high, first = latest.wavelengths[0], earliest.wavelengths[-1], owners[0]
    grid, widest = (
        first.wavelengths[(first.wavelengths >= low) & (first.wavelengths <= high)],
        max(owners, key=lambda o: np.ptp(o.wavelengths)),
    )
    if len(grid) < MIN_BANDS or high - low < _LEAST_SHARED * np.ptp(widest.wavelengths):
        ranges = {f"{o.source} covers {describe_range(o.wavelengths, o.unit)}": 0 for o in (widest, latest, earliest)}
        raise InputError(f"{' and '.join(ranges)}: they share too little for one table. Keep them apart.")
    resampled = [
        Resampler.between(owner.wavelengths, owner.unit, grid, owner.unit, owner.source)(block)
        for owner, block in zip(owners, blocks, strict=True)
    ]
    return np.concatenate(resampled), grid


def _filled(columns: Sequence[Array | None], heads: Sequence[Spectra]) -> Array:
    pairs = zip(columns, heads, strict=True)
    return np.concatenate([np.full(len(head), "", object) if column is None else column for column, head in pairs])


def _column(columns: Sequence[Array | None], heads: Sequence[Spectra]) -> Array | None:
    return None if all(column is None for column in columns) else _filled(columns, heads)


def crop(spectra: Spectra, bands: slice) -> Spectra:
    return replace(spectra, values=spectra.values[:, bands], wavelengths=spectra.wavelengths[bands])


def trim(spectra: Spectra) -> Spectra:
    """Without the bands at each end in which no spectrum has a value, or in which all of several are zero."""

    def dead(band: int) -> bool:
        values = spectra.values[:, band]
        return not values[np.isfinite(values)].any() if len(spectra) > 1 else not np.isfinite(values[0])

    count = len(spectra.wavelengths)
    start = next((band for band in range(count) if not dead(band)), count)
    stop = next((band + 1 for band in reversed(range(start, count)) if not dead(band)), start)
    if stop - start == count or stop - start < MIN_BANDS:
        return spectra
    kept = describe_range(spectra.wavelengths[start:stop], spectra.unit)
    note = f"trimmed {start} dead bands at the start and {count - stop} at the end, which leaves {kept}"
    if padded := int((spectra.values[:, [start, stop - 1]] == 0).any(axis=1).sum()):
        note += f"; zeros stay at the ends of {padded} of the spectra"
    return replace(crop(spectra, slice(start, stop)), notes=(*spectra.notes, note))
