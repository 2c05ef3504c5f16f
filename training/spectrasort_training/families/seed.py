"""The cotton seed network: three narrow convolutions, each halving the spectrum."""

from itertools import pairwise
from typing import Literal

from torch import Tensor, nn

from spectrasort_training.families.network import Network, as_image, flatten
from spectrasort_training.layers import Layer

_FILTERS = 100, 50, 20


class SeedBody(Layer):
    def __init__(self, columns: int) -> None:
        super().__init__(columns=columns)
        self.padding = -columns % 2 ** len(_FILTERS)  # so that pooling drops no band
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise((1, *_FILTERS)):
            convolution = nn.Conv2d(inputs, outputs, (1, 3), padding=(0, 1), bias=False)
            # Pooling and ReLU commute, and this order is half the work.
            self.layers.extend([convolution, nn.BatchNorm2d(outputs), nn.MaxPool2d((1, 2)), nn.ReLU()])

    def forward(self, x: Tensor) -> Tensor:
        return flatten(self.layers(as_image(nn.functional.pad(x, (0, self.padding)) if self.padding else x)))


class SeedCnn(Network):
    name: Literal["seed-cnn"] = "seed-cnn"

    def body(self, columns: int) -> Layer:
        return SeedBody(columns)
