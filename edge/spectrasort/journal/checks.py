"""A check sample's measurements on a Shewhart chart for individual values."""

import sqlite3
from typing import Any

import numpy as np

from spectrasort.journal.items import Selection, with_spectra
from spectrasort.spectra.spectra import Array
from spectrasort.text import key

BASELINE = 8
_LIMIT = 2.66  # mean moving ranges: three standard deviations
_SHOWN = 200
_FINEST = 1e-4  # of the values' size, so that an instrument with no noise has limits too


def chart(journal: sqlite3.Connection, sample: str | None) -> dict[str, Any]:
    """The first measurements set the limits. Those of another grid or signal than the latest's are left out."""
    checks = journal.execute("SELECT item, truth FROM labels WHERE source = 'check' ORDER BY item").fetchall()
    sample = sample or (checks[-1]["truth"] if checks else None)
    own = ", ".join(str(item) for item, name in checks if key(name) == key(sample or ""))
    parts = list(with_spectra(journal, Selection(condition=f"id IN ({own})")))
    if not parts:
        return {"sample": sample, "measures": {}, "in_control": None}
    latest = parts[-1][1]
    parts = [
        (rows, spectra)
        for rows, spectra in parts
        if spectra.signal == latest.signal and np.array_equal(spectra.wavelengths, latest.wavelengths)
    ]
    times, values = [row["time"] for rows, _ in parts for row in rows], np.vstack([part.values for _, part in parts])
    ramp = np.linspace(-1, 1, values.shape[1])
    finest = _FINEST * float(np.abs(values[0]).mean())
    measures = {
        "level": _measure(times, values.mean(axis=1), finest),
        "tilt": _measure(times, values @ ramp / (ramp @ ramp), finest),
    }
    judged = len(times) > BASELINE
    inside = judged and all(each["low"] <= each["points"][-1]["value"] <= each["high"] for each in measures.values())
    return {"sample": sample, "measures": measures, "in_control": inside if judged else None}


def _measure(times: list[float], values: Array, finest: float) -> dict[str, Any]:
    points = [{"time": time, "value": value} for time, value in zip(times, values.tolist(), strict=True)][-_SHOWN:]
    if len(values) < BASELINE:
        return {"points": points, "centre": None, "low": None, "high": None}
    centre = float(values[:BASELINE].mean())
    width = max(_LIMIT * float(np.abs(np.diff(values[:BASELINE])).mean()), finest)
    return {"points": points, "centre": centre, "low": centre - width, "high": centre + width}
