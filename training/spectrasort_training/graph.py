"""The whole model as one module: correction, preprocessing, body, head and novelty."""

from typing import Any

import torch
from torch import Tensor

from spectrasort.model.thresholds import Calibration
from spectrasort.spectra.spectra import Array
from spectrasort_training.layers import Chain, Layer, Scale
from spectrasort_training.novelty import Novelty
from spectrasort_training.rows import apply


class Graph(Layer):
    """The head is dense layers with ReLU between them. It, the correction and the novelty model are slots."""

    correction: Scale
    steps: Chain
    body: Layer
    head: Chain
    novelty: Novelty

    __call__: Any = torch.nn.Module.__call__

    def forward(self, spectrum: Tensor) -> dict[str, Tensor]:
        corrected = self.correction(spectrum)
        features = self.body(self.steps(corrected))
        probabilities = self.head(features).softmax(dim=1)
        return {"probabilities": probabilities, "novelty": self.novelty(corrected), "features": features}

    @property
    def slots(self) -> list[str]:
        return [name for name in self.state_dict() if name.split(".")[0] in ("correction", "head", "novelty")]

    def logits(self, values: Array) -> Array:
        self.eval()
        return apply(lambda x: self.head(self.body(self.steps(self.correction(x)))), values)

    def measures(self, values: Array) -> Array:
        """The five measures of novelty, the distance in shape first."""
        return apply(lambda x: self.novelty.measures(self.correction(x)), values)

    def calibrate(self, calibration: Calibration) -> None:
        """Fold the temperature, the prior and the novelty limit into the slots."""
        last: Any = self.head.layers[-1]
        last.weight.mul_(calibration.scale)
        last.bias.mul_(calibration.scale).add_(torch.tensor(calibration.bias))
        self.novelty.limits.weight[0] /= calibration.novelty_limit
