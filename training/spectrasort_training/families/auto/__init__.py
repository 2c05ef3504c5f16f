"""`auto`: many preprocessings and classifiers, ranked by grouped cross-validation. The best few vote."""

from spectrasort_training.families.auto.search import Auto, member_names

__all__ = ["Auto", "member_names"]
