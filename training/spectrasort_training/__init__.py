"""Training, validation and reports. Needs the `train` extra."""

from spectrasort_training.recipe import Recipe, load_recipe
from spectrasort_training.training import train

__all__ = ["Recipe", "load_recipe", "train"]
