"""Many methods on the same folds."""

from spectrasort_training.comparison.grid import load_grid, load_methods
from spectrasort_training.comparison.running import compare
from spectrasort_training.comparison.trials import Plan

__all__ = ["Plan", "compare", "load_grid", "load_methods"]
