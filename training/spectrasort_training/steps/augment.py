"""More training rows, made from the measured ones."""

from dataclasses import replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from spectrasort.errors import InputError
from spectrasort.model.folds import deal_folds
from spectrasort.spectra.spectra import Array
from spectrasort_training.layers import Chain
from spectrasort_training.rows import Job, Rows
from spectrasort_training.steps.base import Fitted, Step

MAX_VALUES = 200_000_000
Copies = Annotated[int, Field(ge=0, le=20)]


class Augment(Step):
    """Adds rows while training, after the measured ones. The exported graph has no trace of it.

    `noise` and `offset` are shares of a spectrum's mean range, so they suit any table's units.
    """

    step: Literal["augment"] = "augment"
    noisy: Copies = 1
    """Copies of each row with Gaussian noise and a constant offset."""
    noise: NonNegativeFloat = 0.01
    offset: NonNegativeFloat = 0.0
    means: Copies = 0
    """Means of each row with another of its class."""

    keeps_signal: ClassVar[bool] = True

    def fit(self, rows: Rows, job: Job) -> Fitted:
        return Chain(layers=[]), rows.axis

    def training_rows(self, rows: Rows, job: Job) -> Rows:
        times = 1 + self.noisy + self.means
        if times * rows.values.size > MAX_VALUES:
            raise InputError(
                f"The augment step would make {times * rows.values.size:,} values, and the limit is {MAX_VALUES:,}. "
                "Ask for fewer copies."
            )
        random, span = np.random.default_rng([job.seed, len(rows)]), np.ptp(rows.values, axis=1).mean()
        # A mean belongs to two groups. They are merged, so that no search after this step tests on a row's parent.
        groups = deal_folds(rows.truth, rows.groups, _pool_count(rows), job.seed) if self.means else rows.groups
        own = np.tile(np.arange(len(rows)), times)
        partners = [_partners(groups * rows.class_count + rows.truth, random) for _ in range(self.means)]
        other = np.concatenate([own[: (1 + self.noisy) * len(rows)], *partners])
        values = (rows.values[own] + rows.values[other]) / 2
        noisy = values[len(rows) : (1 + self.noisy) * len(rows)]
        noisy += span * random.normal(0, self.noise, noisy.shape)
        noisy += span * random.uniform(-self.offset, self.offset, (len(noisy), 1))
        order = None if rows.order is None else (rows.order[own] + rows.order[other]) / 2
        return replace(rows, values=values, truth=rows.truth[own], groups=groups[own], order=order)


def _pool_count(rows: Rows) -> int:
    """Enough to cross-validate on, and few enough that each holds several groups of a class."""
    return int(np.clip(len(np.unique(rows.groups)) // (4 * rows.class_count), 5, 20))


def _partners(kinds: Array, random: np.random.Generator) -> Array:
    """For each row another of its kind, or itself if it is alone."""
    partners = np.empty(len(kinds), int)
    for kind in np.unique(kinds):
        ring = random.permutation(np.flatnonzero(kinds == kind))
        partners[ring] = np.roll(ring, 1)
    return partners
