"""The cabbage network: a wavelet approximation folded into a square, and two convolutions over it."""

import math
from typing import Literal

from pydantic import NonNegativeFloat
from torch import Tensor, nn

from spectrasort_training.families.network import Dropout, Network, Objective, flatten
from spectrasort_training.layers import Layer

_FIRST, _SECOND, _DENSE = 16, 32, 256


class FoldedBody(Layer):
    """The square's side is even, so that pooling drops nothing. Zeros fill its last rows."""

    def __init__(self, columns: int, dropout: tuple[float, float]) -> None:
        super().__init__(columns=columns, dropout=dropout)
        self.side = max(2 * math.ceil(math.sqrt(columns) / 2), 4)
        self.padding, kernel = self.side**2 - columns, 5 if self.side > 6 else 3
        self.layers = nn.Sequential(
            nn.Conv2d(1, _FIRST, 3, padding=1),
            nn.ReLU(),
            nn.Dropout(dropout[0]),
            nn.Conv2d(_FIRST, _SECOND, kernel),
            nn.ReLU(),
            nn.Dropout(dropout[1]),
            nn.MaxPool2d(2),
        )
        pooled = _SECOND * ((self.side - kernel + 1) // 2) ** 2
        self.dense = nn.Sequential(nn.Linear(pooled, _DENSE), nn.ReLU(), nn.Linear(_DENSE, _DENSE), nn.ReLU())

    def forward(self, x: Tensor) -> Tensor:
        square = (nn.functional.pad(x, (0, self.padding)) if self.padding else x).reshape(-1, 1, self.side, self.side)
        features: Tensor = self.dense(flatten(self.layers(square)))
        return features


class DwtCnn(Network):
    """The wavelet transform itself is the recipe's `dwt` step."""

    name: Literal["dwt-cnn"] = "dwt-cnn"
    dropout: tuple[Dropout, Dropout] = (0.3, 0.5)
    l2: NonNegativeFloat = 0.0
    """Times the squared weights of the second convolution and the two dense layers, added to the loss."""

    def body(self, columns: int) -> Layer:
        return FoldedBody(columns, self.dropout)

    def objectives(self, body: Layer, classify: Objective, columns: int, device: str) -> dict[str, Objective]:
        if not self.l2:
            return super().objectives(body, classify, columns, device)
        weights, (loss, parameters) = [weight for weight in body.parameters() if weight.ndim > 1][1:], classify

        def penalised(batch: Tensor, classes: Tensor) -> Tensor:
            return loss(batch, classes) + self.l2 * sum(weight.square().sum() for weight in weights)

        return {"cross-entropy and L2": (penalised, parameters)}
