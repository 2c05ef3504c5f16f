"""From a study to one HTML file that needs no other."""

import json
from collections.abc import Iterable, Iterator
from importlib import metadata
from itertools import islice
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from spectrasort.files import write_bytes
from spectrasort.spectra.signal import Unit
from spectrasort.spectra.spectra import Array
from spectrasort_training.correlation import correlation_maps, even_series, resizing
from spectrasort_training.report import explain, figures
from spectrasort_training.report.study import SUSPECT_ODDS, Result, Study

MOST_PICTURED = 6  # methods in each part of the page
MOST_SUSPECTS = 100
_MOST_POINTS, _MOST_MAP_BANDS, _MOST_PEAKS = 400, 300, 8


def write_report(study: Study, title: str, path: Path) -> None:
    _write("page.html", path, title=title, study=study, **_parts(study))


def write_curves(counts: list[int], accuracies: dict[str, Array], notes: list[str], title: str, path: Path) -> None:
    """Learning curves. Each method's accuracies are by repeat and count."""
    colours = figures.palette(len(accuracies))
    picture = figures.learning_curves(counts, accuracies.values(), colours)
    parts = {"counts": counts, "accuracies": accuracies, "notes": notes, "colours": colours, "picture": picture}
    _write("curves.html", path, title=title, version=metadata.version("spectrasort"), **parts)


def _write(template: str, path: Path, **parts: Any) -> None:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "percent": lambda share: "–" if np.isnan(share) else f"{100 * share:.1f}",
        "points": lambda share: f"{100 * share:+.1f}".replace("-", "−"),
        "duration": duration,
        "json": lambda content: json.dumps(content, ensure_ascii=False),
    }
    page = templates.get_template(template).render(parts)
    write_bytes(path, page.encode(errors="replace"))  # a file's name need not be valid Unicode


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 0.1 else f"{seconds:.1f} s"


def _parts(study: Study) -> dict[str, Any]:
    rows, results, colours = study.drawable, study.results, figures.palette(len(study.classes))
    axis_name = "wavelength, nm" if study.spectra.unit is Unit.NM else "wavenumber, cm⁻¹"
    selecting = [result for result in results if result.selected]
    networks = [result for result in results if result.curves]
    # Methods that differ only after their band selection kept the same bands.
    selections = {np.concatenate(result.selected).tobytes(): result for result in reversed(selecting)}
    looked_into = (
        (result, explain.attention(result.graph, study.rows[result.unseen])) for result in _once(networks, results[:1])
    )
    return {
        "version": metadata.version("spectrasort"),
        "colours": colours,
        "counts": np.bincount(study.rows.truth, minlength=len(colours)),
        "most_pictured": MOST_PICTURED,
        "most_suspects": MOST_SUSPECTS,
        "suspect_odds": SUSPECT_ODDS,
        "spectra": figures.spectra_by_class(rows, colours, axis_name, study.spectra.signal or "value"),
        "purity": _purity(study, colours),
        "stages": list(_stages(study, _once(results[:1], networks[:1], selecting[:1]), colours)),
        "selections": [
            (result, figures.selected_bands(rows, result.selected, axis_name), _agreed(result))
            for result in _once(result for result in selecting if result in selections.values())
        ],
        "attentions": [
            (result, found.convolutional, figures.attention(found, rows, colours, axis_name))
            for result, found in looked_into
            if found
        ],
        "curves": [(result, figures.training_curves(result.curves)) for result in _once(networks)],
        "series": _series(study, axis_name),
    }


def _once(*lists: Iterable[Result]) -> list[Result]:
    return list(islice(dict.fromkeys(result for results in lists for result in results), MOST_PICTURED))


def _purity(study: Study, colours: list[str]) -> dict[str, Any]:
    probabilities = [decision.probability for result in _once(study.results) for decision in result.decisions]
    thresholds = np.unique([0, study.confidence, *np.quantile(probabilities, np.linspace(0, 1, 200))])
    marked, listed = int(np.searchsorted(thresholds, study.confidence)), {0, 0.6, 0.8, 0.9, 0.95, study.confidence}
    methods = dict(zip(_once(study.results), figures.palette(MOST_PICTURED), strict=False))
    overall = [(*study.purity_and_yield(result, thresholds), colour) for result, colour in methods.items()]
    lanes = [(*study.purity_and_yield(study.best, thresholds, lane), colour) for lane, colour in enumerate(colours)]
    return {
        "methods": methods,
        "overall": figures.purity_against_yield(overall, marked, "yield: share of all rows that is sorted"),
        "lanes": figures.purity_against_yield(lanes, marked, "yield: share of the class that reaches its lane"),
        "table": list(zip(sorted(listed), *study.purity_and_yield(study.best, np.sort(list(listed))), strict=True)),
    }


def _stages(study: Study, results: list[Result], colours: list[str]) -> Iterator[tuple[Result, int, dict[str, str]]]:
    shown, drawn = study.rows[np.random.default_rng(0).permutation(study.best.unseen)[:_MOST_POINTS]], set()
    for result in results:
        pictures = {}
        for name, values in explain.stage_outputs(result.graph, shown.values).items():
            if values.tobytes() not in drawn:
                drawn.add(values.tobytes())
                pictures[name] = figures.stage(explain.embed(values), [colours[number] for number in shown.truth])
        if pictures:
            yield result, len(shown), pictures


def _agreed(result: Result) -> Array:
    """The bands that most fits kept."""
    bands, counts = np.unique(np.concatenate(result.selected), return_counts=True)
    return np.asarray(bands[counts > len(result.selected) / 2])


def _series(study: Study, axis_name: str) -> dict[str, Any] | None:
    from scipy.signal import find_peaks

    rows = study.drawable
    if rows.order is None or not np.ptp(rows.order):
        return None
    series = even_series(rows.values, rows.order)
    power = series.var(axis=0)
    peaks = find_peaks(power, prominence=0.05 * power.max())[0]
    thinning = resizing(len(rows.axis), min(len(rows.axis), _MOST_MAP_BANDS))
    return {
        "picture": figures.correlation(correlation_maps(series @ thinning.T), thinning @ rows.axis, axis_name),
        "levels": np.unique(rows.order),
        "peaks": np.sort(rows.axis[peaks[np.argsort(-power[peaks])[:_MOST_PEAKS]]]),
    }
