"""How far a spectrum lies from the training spectra, in shape and in brightness."""

import torch
from torch import Tensor
from torch.nn.functional import linear

from spectrasort.model.novelty import Ordinary
from spectrasort.spectra.signal import Signal
from spectrasort.spectra.spectra import Array
from spectrasort_training.layers import Dense, Layer, standardise


class Novelty(Layer):
    """The five measures of `Ordinary`. The largest is the novelty."""

    directions: Tensor
    offsets: Tensor
    remove: Dense
    limits: Dense

    def forward(self, x: Tensor) -> Tensor:
        return self.measures(*standardise(x)).amax(dim=1, keepdim=True)

    def measures(self, shape: Tensor, mean: Tensor, spread: Tensor) -> Tensor:
        # The offsets stay off the path to `remove`: TFLite's converter would merge them into its bias, losing a slot.
        projected = linear(shape, self.directions)
        scores, residual = projected + self.offsets, shape + self.remove(projected)
        return self.limits(torch.cat([scores * scores, (residual * residual).mean(1, keepdim=True), mean, spread], 1))


def fit_novelty(values: Array, signal: Signal | None) -> Novelty:
    """The distance in shape averages 1 on these rows. Its limit is set later, on held-out ones."""
    tensors = Ordinary.fit(values, signal).tensors()
    remove, limits = (
        Dense(weight=tensors[f"{name}.weight"], bias=tensors[f"{name}.bias"]) for name in ("remove", "limits")
    )
    return Novelty(directions=tensors["directions"], offsets=tensors["offsets"], remove=remove, limits=limits)
