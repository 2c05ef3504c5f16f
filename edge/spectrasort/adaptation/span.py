"""Adapting to an instrument that stops a little short of the model's range."""

import numpy as np

from spectrasort.errors import InputError
from spectrasort.model.file import Model
from spectrasort.spectra.resample import convert
from spectrasort.spectra.spectra import Array, Spectra

_LEAST_SHARE = 0.75  # of the model's bands


def narrowed(model: Model, spectra: Spectra) -> Model:
    """The model itself, unless `spectra` lack some of its outer bands. It then asks only for those that they have."""
    try:
        model.resampler(spectra.wavelengths, spectra.unit, spectra.source)
    except InputError:
        axis = convert(spectra.wavelengths, spectra.unit, model.manifest.unit)
        inside = model.wavelengths[
            measured(model) & (model.wavelengths >= axis.min()) & (model.wavelengths <= axis.max())
        ]
        if len(inside) < _LEAST_SHARE * len(model.wavelengths):
            raise
        return model.with_manifest(span=(float(inside[0]), float(inside[-1])))
    return model


def measured(model: Model) -> Array:
    """Marks the bands that an instrument supplies."""
    low, high = model.manifest.span or (-np.inf, np.inf)
    return (model.wavelengths >= low) & (model.wavelengths <= high)


def within_span(model: Model, values: Array) -> Array:
    """Rows whose outer bands keep their mean but say nothing of their own, so that nothing fitted relies on them."""
    inside, mean = np.flatnonzero(measured(model)), values.mean(axis=0)
    nearest = np.arange(len(mean)).clip(inside[0], inside[-1])
    return np.asarray(values[:, nearest] + (mean - mean[nearest]))
