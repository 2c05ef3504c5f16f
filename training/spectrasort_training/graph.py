"""The whole model as one module: correction, preprocessing, body, head and novelty."""

from typing import Any

import torch
from torch import Tensor

from spectrasort.model.thresholds import Calibration
from spectrasort.spectra.spectra import Array
from spectrasort_training.layers import Chain, Dense, Layer, Scale, standardise
from spectrasort_training.novelty import Novelty
from spectrasort_training.rows import apply


class Graph(Layer):
    """The head is dense layers with ReLU between them. All but the steps and the body are slots.

    The shortcut adds to the logits straight from the spectrum and its shape. It is zero until the model is adapted,
    and gives every family a linear classifier that the device can refit. A graph need not have one.
    """

    correction: Scale
    steps: Chain
    body: Layer
    head: Chain
    shortcut: Dense
    novelty: Novelty

    __call__: Any = torch.nn.Module.__call__

    def forward(self, spectrum: Tensor) -> dict[str, Tensor]:
        corrected = self.correction(spectrum)
        shape, mean, spread = standardise(corrected)
        features = self.body(self.steps(corrected))
        probabilities = self._logits(features, corrected, shape).softmax(dim=1)
        novelty = self.novelty.measures(shape, mean, spread).amax(dim=1, keepdim=True)
        return {"probabilities": probabilities, "novelty": novelty, "features": features}

    def classify(self, corrected: Tensor) -> Tensor:
        """The logits of spectra that have been through the correction."""
        return self._logits(self.body(self.steps(corrected)), corrected, standardise(corrected)[0])

    def _logits(self, features: Tensor, corrected: Tensor, shape: Tensor) -> Tensor:
        logits = self.head(features)
        return logits + self.shortcut(torch.cat([corrected, shape], 1)) if hasattr(self, "shortcut") else logits

    @property
    def slots(self) -> list[str]:
        return [name for name in self.state_dict() if name.split(".")[0] not in ("steps", "body")]

    def logits(self, values: Array) -> Array:
        self.eval()
        return apply(lambda x: self.classify(self.correction(x)), values)

    def measures(self, values: Array) -> Array:
        """The five measures of novelty, the distance in shape first."""
        return apply(lambda x: self.novelty.measures(*standardise(self.correction(x))), values)

    def calibrate(self, calibration: Calibration) -> None:
        """Fold the temperature, the prior and the novelty limit into the slots."""
        last: Any = self.head.layers[-1]
        last.weight.mul_(calibration.scale)
        last.bias.mul_(calibration.scale).add_(torch.tensor(calibration.bias))
        self.novelty.limits.weight[0] /= calibration.novelty_limit
