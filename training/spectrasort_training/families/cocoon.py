"""The cocoon network: one wide, strided convolution and two dense layers."""

from typing import ClassVar, Literal

from torch import Tensor, nn

from spectrasort_training.families.network import Network, as_image, flatten
from spectrasort_training.layers import Layer

_FILTERS, _KERNEL, _STRIDE = 16, 50, 25


class CocoonBody(Layer):
    def __init__(self, columns: int) -> None:
        super().__init__(columns=columns)
        kernel = min(_KERNEL, columns)
        self.padding = (kernel - columns) % _STRIDE  # so that the last stride reaches the last band
        self.layers = nn.Sequential(
            nn.Conv2d(1, _FILTERS, (1, kernel), (1, _STRIDE)), nn.BatchNorm2d(_FILTERS), nn.ReLU()
        )

    def forward(self, x: Tensor) -> Tensor:
        return flatten(self.layers(as_image(nn.functional.pad(x, (0, self.padding)) if self.padding else x)))


class CocoonCnn(Network):
    name: Literal["cocoon-cnn"] = "cocoon-cnn"
    hidden: ClassVar[tuple[int, ...]] = (20,)

    def body(self, columns: int) -> Layer:
        return CocoonBody(columns)
