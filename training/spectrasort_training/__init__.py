"""Training, validation and reports. Needs the `train` extra."""

from typing import TYPE_CHECKING

from spectrasort_training.recipe import Recipe, load_recipe
from spectrasort_training.training import train

if TYPE_CHECKING:
    from spectrasort_training.estimator import SpectralClassifier

__all__ = ["Recipe", "SpectralClassifier", "load_recipe", "train"]


def __getattr__(name: str) -> object:
    if name != "SpectralClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from spectrasort_training.estimator import SpectralClassifier  # scikit-learn takes a second to load

    return SpectralClassifier
