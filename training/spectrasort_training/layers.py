"""The modules that graphs are built from, and how they are stored without a pickle."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from spectrasort.spectra.spectra import Array


class Layer(nn.Module):
    """A module that remembers its arguments: arrays become buffers, layers become children, the rest is JSON.

    Model files name these classes and their arguments, so renaming either needs a migration.
    """

    kinds: ClassVar[dict[str, type[Layer]]] = {}
    batches: ClassVar[bool] = True
    """Whether its exported graph is fit to take many rows a call. One that forms a square of bands is not."""

    def __init_subclass__(cls) -> None:
        Layer.kinds[cls.__name__] = cls

    def __init__(self, **arguments: Any) -> None:
        super().__init__()
        self._arguments = {name: _describe(value) for name, value in arguments.items()}
        for name, value in arguments.items():
            if isinstance(value, np.ndarray):
                kind = np.float32 if value.dtype.kind == "f" else np.int64
                self.register_buffer(name, torch.from_numpy(np.array(value, kind, order="C")))
            else:
                setattr(self, name, nn.Sequential(*value) if isinstance(value, list) else value)

    def __call__(self, x: Tensor) -> Tensor:
        result: Tensor = super().__call__(x)
        return result

    def describe(self) -> dict[str, Any]:
        return {"layer": type(self).__name__, "arguments": self._arguments}


def _describe(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {"shape": list(value.shape), "integer": value.dtype.kind != "f"}
    if isinstance(value, list):
        return [layer.describe() for layer in value]
    return value.describe() if isinstance(value, Layer) else value


def _build(description: Any) -> Any:
    if isinstance(description, list):
        parts = [_build(part) for part in description]
        return parts if all(isinstance(part, Layer) for part in parts) else tuple(parts)  # JSON has no tuples
    if not isinstance(description, dict):
        return description
    if "shape" in description:
        return np.zeros(description["shape"], int if description["integer"] else float)
    return Layer.kinds[description["layer"]](**{name: _build(part) for name, part in description["arguments"].items()})


def rebuild(description: Mapping[str, Any], weights: Mapping[str, Array]) -> Any:
    """The inverse of `describe` and `state_dict`."""
    module = _build(dict(description))
    module.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return module.eval()


class Chain(Layer):
    """Layers one after another."""

    layers: nn.Sequential

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x)
        return x


class Scale(Layer):
    """A gain and an offset for each column."""

    gain: Tensor
    offset: Tensor

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gain + self.offset


class Dense(Layer):
    weight: Tensor
    bias: Tensor

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)

    @staticmethod
    def of(layer: nn.Linear) -> Dense:
        return Dense(weight=layer.weight.detach().numpy(), bias=layer.bias.detach().numpy())


class Relu(Layer):
    def forward(self, x: Tensor) -> Tensor:
        return x.relu()


class Snv(Layer):
    """Standard normal variate: each spectrum to mean 0 and standard deviation 1."""

    def forward(self, x: Tensor) -> Tensor:
        return standardise(x)[0]


class Damp(Layer):
    """Shrinks a few directions and leaves the rest as they are."""

    directions: Tensor
    change: Tensor

    def forward(self, x: Tensor) -> Tensor:
        return x + linear(linear(x, self.directions), self.change)


def standardise(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each row's standard normal variate, mean and standard deviation."""
    mean = x.mean(dim=1, keepdim=True)
    centred = x - mean
    variance = (centred * centred).mean(dim=1, keepdim=True)
    inverse = variance.clamp(min=1e-24).rsqrt()
    return centred * inverse, mean, variance * inverse
