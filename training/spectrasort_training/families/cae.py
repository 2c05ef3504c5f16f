"""The duck egg network: a convolutional autoencoder's encoder, then residual blocks, trained together."""

import math
from typing import Literal

from torch import Tensor, nn
from torch.nn.functional import leaky_relu, mse_loss, pad

from spectrasort_training.families.network import Dropout, Network, Objective, as_image, flatten
from spectrasort_training.layers import Layer

_CODE = 25
_CHANNELS, _BLOCKS = 16, 2
_KERNELS = 5, 25  # with a narrow second one, each value of the code sees only its own stretch, and errors rise


def _convolution(inputs: int, outputs: int, kernel: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, (1, kernel), padding=(0, kernel // 2), bias=False), nn.BatchNorm2d(outputs)]


class Residual(nn.Module):
    def __init__(self, inputs: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.Sequential(*_convolution(inputs, _CHANNELS, 3), nn.Dropout(dropout))

    def forward(self, x: Tensor) -> Tensor:
        return leaky_relu(x + self.layers(x))


class CaeBody(Layer):
    """Two blocks pool any number of columns down to one channel of 25 values."""

    columns: int

    def __init__(self, columns: int, dropout: float) -> None:
        super().__init__(columns=columns, dropout=dropout)
        first = math.ceil(math.sqrt(columns / _CODE))
        self.pools = first, math.ceil(columns / _CODE / first)
        self.padding = _CODE * math.prod(self.pools) - columns
        self.encoder = nn.Sequential(
            *_convolution(1, _CHANNELS, _KERNELS[0]),
            nn.MaxPool2d((1, self.pools[0])),
            nn.LeakyReLU(),
            *_convolution(_CHANNELS, 1, _KERNELS[1]),
            nn.MaxPool2d((1, self.pools[1])),
        )
        self.residual = nn.Sequential(*(Residual(_CHANNELS if block else 1, dropout) for block in range(_BLOCKS)))

    def encode(self, x: Tensor) -> Tensor:
        code: Tensor = self.encoder(as_image(pad(x, (0, self.padding)) if self.padding else x))
        return code

    def forward(self, x: Tensor) -> Tensor:
        return flatten(self.residual(self.encode(x)))


class CaeCnn(Network):
    name: Literal["cae-cnn"] = "cae-cnn"
    decoder: bool = True
    """Whether each batch first teaches the encoder to rebuild the spectrum. The decoder is never stored."""
    dropout: Dropout = 0.25

    def body(self, columns: int) -> Layer:
        return CaeBody(columns, self.dropout)

    def objectives(self, body: Layer, classify: Objective, columns: int, device: str) -> dict[str, Objective]:
        others = super().objectives(body, classify, columns, device)
        if not self.decoder:
            return others
        assert isinstance(body, CaeBody)
        decoder = nn.Sequential(
            _spreading(1, _CHANNELS, body.pools[1]),
            nn.BatchNorm2d(_CHANNELS),
            nn.LeakyReLU(),
            _spreading(_CHANNELS, 1, body.pools[0]),
        ).to(device)

        def reconstruction(batch: Tensor, classes: Tensor) -> Tensor:
            return mse_loss(decoder(body.encode(batch))[:, 0, 0, :columns], batch)

        return {"reconstruction": (reconstruction, [*body.encoder.parameters(), *decoder.parameters()]), **others}


def _spreading(inputs: int, outputs: int, times: int) -> nn.Module:
    return nn.ConvTranspose2d(inputs, outputs, (1, 3 * times), (1, times), (0, times))
