"""Dividing a table, the same way for every method, and saying how."""

from dataclasses import dataclass

import numpy as np

from spectrasort.errors import InputError
from spectrasort.model.copies import repeats
from spectrasort.model.folds import deal_folds
from spectrasort.spectra.spectra import Array, Spectra
from spectrasort_training.comparison.grid import Split
from spectrasort_training.rows import Rows
from spectrasort_training.splits import split
from spectrasort_training.validation import FOLDS

_SPLIT_NAMES = {"random": "at random", "kennard-stone": "by Kennard–Stone", "spxy": "by SPXY"}


@dataclass(frozen=True)
class Plan:
    split: Split = "folds"
    test_share: float = 0.25
    repeats: int = 1
    seed: int = 0

    def tests(self, rows: Rows) -> list[Array]:
        """For each fit, marks the rows that it is tested on and never sees."""
        seeds = range(self.seed, self.seed + self.repeats)
        if self.split == "folds":
            dealt = (deal_folds(rows.truth, rows.groups, FOLDS, seed) for seed in seeds)
            return [folds == fold for folds in dealt for fold in np.unique(folds)]
        tests = [split(rows, self.split, self.test_share, seed) for seed in seeds]
        if len(np.unique(rows.groups[np.any(tests, axis=0)])) < 2:
            raise InputError("This split tests a single group, which cannot give an interval. Use --split folds.")
        return tests

    def describe(self, rows: Rows, tests: list[Array]) -> str:
        whole = f"The {len(rows)} rows, in {len(np.unique(rows.groups))} groups, were"
        if self.split == "folds":
            how = f"dealt into {len(tests) // self.repeats} folds. Each fold was tested on a fit to the others."
        else:
            count = tests[0].sum()
            how = f"split {_SPLIT_NAMES[self.split]} into {len(rows) - count} to train on and {count} to test."
        again = f" This was done {self.repeats} times with different seeds, and the counts are totals."
        return f"{whole} {how}{again * (self.repeats > 1)} No group was ever on both sides (seed {self.seed})."


def about_copies(spectra: Spectra, rows: Rows) -> list[str]:
    """What the reader should know of duplicate spectra."""
    first = repeats(rows.values)
    copies, cautions = first != np.arange(len(rows)), []
    if copies.any():
        cautions.append(
            f"Duplicate spectra: an earlier one is repeated, exactly or nearly, on {spectra.name_rows(copies)}. "
            "Each was kept with its original, so none was trained on and then tested."
        )
    if (clashing := rows.truth != rows.truth[first]).any():
        clashing[first[clashing]] = True
        cautions.append(f"Duplicate spectra have different labels on {spectra.name_rows(clashing)}. Correct them.")
    return cautions
