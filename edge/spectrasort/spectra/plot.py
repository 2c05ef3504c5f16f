"""A picture of a table's spectra."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from spectrasort.files import atomic_write
from spectrasort.spectra.spectra import Spectra

_MOST_LINES = 300
_MOST_CLASSES = 20


def plot_spectra(spectra: Spectra, path: Path) -> None:
    """An even sample of the spectra, thin, under the median of each class."""
    figure = Figure((9, 5), dpi=130, layout="constrained")
    axes = figure.subplots()
    labelled = spectra.labels is not None and len(set(spectra.labels)) <= _MOST_CLASSES
    labels = spectra.labels if spectra.labels is not None and labelled else np.full(len(spectra), "")
    names = sorted(set(labels))
    colours, medians = colormaps["tab10" if len(names) <= 10 else "tab20"], []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a band with no values, and of letters that the font lacks
        for number, name in enumerate(names):
            values = spectra.values[labels == name]
            sample = values[:: -(-len(spectra) // _MOST_LINES)]
            axes.plot(spectra.wavelengths, sample.T, color=colours(number), linewidth=0.4, alpha=0.25)
            medians += axes.plot(spectra.wavelengths, np.nanmedian(values, axis=0), color=colours(number), zorder=3)
        if labelled:
            entries = [f"{name or 'no label'} ({np.count_nonzero(labels == name)})" for name in names]
            for text in figure.legend(medians, entries, loc="outside right upper", frameon=False).get_texts():
                text.set_parse_math(False)
        axes.set(xlabel=str(spectra.unit), ylabel=f"{spectra.signal or 'value'}{' (%)' * bool(spectra.percent)}")
        axes.set_title(Path(spectra.source).name, parse_math=False)
        with atomic_write(path) as stream:
            figure.savefig(stream, format=path.suffix[1:].lower())
