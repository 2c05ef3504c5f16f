"""`auto`: many preprocessings and classifiers, ranked by grouped cross-validation. The best few vote."""

from spectrasort_training.families.auto.search import Auto

__all__ = ["Auto"]
