"""Labelled rows on a model's grid."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from spectrasort.model.metrics import balanced_weights
from spectrasort.spectra.spectra import Array


@dataclass(frozen=True, eq=False)
class Labelled:
    values: Array
    truth: Array
    groups: Array
    class_count: int

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, chosen: Array) -> Labelled:
        return Labelled(self.values[chosen], self.truth[chosen], self.groups[chosen], self.class_count)

    def holding(self, values: Array) -> Labelled:
        return replace(self, values=values)

    @property
    def members(self) -> Array:
        return np.asarray(self.truth[:, None] == np.arange(self.class_count), float)

    @property
    def counts(self) -> Array:
        return np.bincount(self.truth, minlength=self.class_count)

    def class_means(self) -> Array:
        return np.asarray(self.members.T @ self.values / self.counts.clip(1)[:, None])

    def choose(self, most: int) -> Array:
        """The numbers of up to `most` rows, favouring small classes."""
        if len(self) <= most:
            return np.arange(len(self))
        return np.random.default_rng(0).choice(len(self), most, replace=False, p=balanced_weights(self.truth))

    def sample(self, most: int) -> Labelled:
        return self[self.choose(most)]
