"""A residual network that looks at each spectrum's two-dimensional correlation map."""

import math
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from spectrasort.spectra.spectra import Array
from spectrasort_training.correlation import Kind, resizing
from spectrasort_training.families.network import Network
from spectrasort_training.layers import Chain, Dense, Layer
from spectrasort_training.rows import Rows, apply

Architecture = Literal["resnet20-se", "resnet18"]

_STAGES_AND_BLOCKS = {"resnet20-se": (3, 3), "resnet18": (4, 2)}
_SQUEEZE, _ROWS_AT_ONCE = 4, 16


class InBatches(Chain):
    """Predicts a few rows at a time: at 300 × 300 the maps of a few hundred would take gigabytes."""

    batches = False

    def forward(self, x: Tensor) -> Tensor:
        if torch.is_grad_enabled() or len(x) <= _ROWS_AT_ONCE:
            return super().forward(x)
        return torch.cat([self.forward(part) for part in x.split(_ROWS_AT_ONCE)])


class PairMaps(Layer):
    """Noda's maps of the series `reference`, spectrum, one a channel.

    The two are not centred: that would lose which of them is the higher, and the whole asynchronous map.
    """

    reference: Tensor
    maps: tuple[Kind, ...]

    def forward(self, x: Tensor) -> Tensor:
        down, across = x[:, None, :, None], x[:, None, None, :]
        first_down, first_across = self.reference.view(1, 1, -1, 1), self.reference.view(1, 1, 1, -1)

        def of(kind: Kind) -> Tensor:
            if kind == "synchronous":
                return first_down * first_across + down * across
            if kind == "asynchronous":
                return first_down / math.pi * across - down / math.pi * first_across
            return of("synchronous") * of("asynchronous")

        return torch.cat([of(kind) for kind in self.maps], dim=1)


class FalseColour(Layer):
    """Each map from its lowest to its highest value as blue, cyan, yellow and red: three channels for one."""

    def forward(self, x: Tensor) -> Tensor:
        low, high = x.amin(dim=(2, 3), keepdim=True), x.amax(dim=(2, 3), keepdim=True)
        level = (x - low) * (4 / (high - low).clamp(min=1e-20))
        return torch.cat([(1.5 - (level - peak).abs()).clamp(0, 1) for peak in (3, 2, 1)], dim=1)


class MapScale(Layer):
    """Each pixel less its mean over the training rows, and each map to a standard deviation of 1."""

    mean: Tensor
    gain: Tensor

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) * self.gain


class MapFlips(Layer):
    """While training, turns each image upside down and mirrors it, each half of the time."""

    def forward(self, x: Tensor) -> Tensor:
        for side in (2, 3) if self.training else ():
            x = torch.where(torch.rand(len(x), 1, 1, 1, device=x.device) < 0.5, x.flip(side), x)
        return x


class MapResNet(Layer):
    """A stem that quarters each side, stages of residual blocks that each halve it again, and the mean of the rest."""

    def __init__(self, channels: int, architecture: Architecture, width: int) -> None:
        super().__init__(channels=channels, architecture=architecture, width=width)
        stages, blocks = _STAGES_AND_BLOCKS[architecture]
        layers: list[nn.Module] = [_convolution(channels, width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
        for stage in range(stages):
            layers += [_Block(width << stage, projects=stage > 0 and block == 0) for block in range(blocks)]
            if architecture == "resnet20-se":
                layers.append(_Excitation(width << stage))
        self.layers = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        features: Tensor = self.layers(x.contiguous(memory_format=torch.channels_last) if self.training else x)
        return features.mean(dim=(2, 3))


class _Block(nn.Module):
    def __init__(self, width: int, *, projects: bool) -> None:
        super().__init__()
        step = 2 if projects else 1
        self.change = nn.Sequential(
            _convolution(width // step, width, 3, step), nn.ReLU(), last := _convolution(width, width, 3, 1)
        )
        self.shortcut = _convolution(width // step, width, 1, step) if projects else nn.Identity()
        nn.init.zeros_(last.get_parameter("1.weight"))  # a block that starts as its shortcut learns in fewer updates

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.change(x) + self.shortcut(x))


class _Excitation(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = max(width // _SQUEEZE, 2)
        bend = nn.LeakyReLU(0.1)  # so few units can all die under a plain ReLU
        self.gate = nn.Sequential(nn.Conv2d(width, narrow, 1), bend, nn.Conv2d(narrow, width, 1), nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        return torch.mul(x, self.gate(x.mean(dim=(2, 3), keepdim=True)))


def _convolution(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs))


class CosResnet(Network):
    name: Literal["cos-resnet"] = "cos-resnet"
    architecture: Architecture = "resnet20-se"
    width: Annotated[int, Field(ge=4, le=64)] = 16
    """Channels of the first stage. Each later stage doubles them."""
    size: Annotated[int, Field(ge=16, le=512)] = 48
    """Pixels along each side of a map."""
    maps: Annotated[tuple[Kind, ...], Field(min_length=1, max_length=3)] = ("synchronous",)
    colour: bool = False
    """Whether the network sees each map as a false-colour picture and not as numbers."""
    flips: bool = False

    def body(self, columns: int) -> Layer:
        return MapResNet(len(self.maps) * (3 if self.colour else 1), self.architecture, self.width)

    def body_for(self, rows: Rows) -> Layer:
        weight = resizing(len(rows.axis), self.size)
        sized = rows.values @ weight.T
        # Centred spectra would have a reference of zero, and a map that cannot tell a spectrum from its negative.
        floor = min(sized.min(), 0)
        unit = sized.max() - floor or 1  # counts to the fourth power, in an integrated map, are too much for float32
        sized = (sized - floor) / unit
        layers: list[Layer] = [
            Dense(weight=weight / unit, bias=np.full(self.size, -floor / unit)),
            maps := PairMaps(reference=sized.mean(axis=0), maps=self.maps),
            FalseColour() if self.colour else _scale(apply(maps, sized[:: 1 + sized.size * self.size // 2**23])),
        ]
        return InBatches(layers=[*layers, *[MapFlips()] * self.flips, self.body(self.size)])


def _scale(maps: Array) -> MapScale:
    mean = maps.mean(axis=0, keepdims=True)
    return MapScale(mean=mean, gain=1 / (maps - mean).std(axis=(0, 2, 3), keepdims=True).clip(1e-12))
