"""Sort items by their spectra: the runtime that goes on the device."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from spectrasort.errors import InputError, SpectrasortError
from spectrasort.verdict import Decision, Verdict

if TYPE_CHECKING:
    from spectrasort.adaptation import adapt
    from spectrasort.model.classifier import Classifier
    from spectrasort.model.file import Model, load_model
    from spectrasort.spectra.spectra import Spectra
    from spectrasort.spectra.table import read_spectra

__all__ = [
    "Classifier",
    "Decision",
    "InputError",
    "Model",
    "Spectra",
    "SpectrasortError",
    "Verdict",
    "adapt",
    "load_model",
    "read_spectra",
]

# Set before ONNX Runtime is first imported: newer releases report usage over the network otherwise.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Imported on use, so that `--help` and the process that drives the valves do without NumPy.
_HOMES = {
    "adapt": "adaptation",
    "Classifier": "model.classifier",
    "Model": "model.file",
    "load_model": "model.file",
    "Spectra": "spectra.spectra",
    "read_spectra": "spectra.table",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
