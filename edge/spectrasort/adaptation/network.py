"""A model opened up: its slots as arrays, around the part that stays frozen."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spectrasort.model.engines import Engine, for_tables, open_engine
from spectrasort.model.file import Model
from spectrasort.model.novelty import standardise
from spectrasort.model.slots import overwrite
from spectrasort.model.thresholds import prior_bias
from spectrasort.spectra.spectra import Array


class Dense(NamedTuple):
    weight: Array
    bias: Array

    def __call__(self, rows: Array) -> Array:
        return np.asarray(rows @ self.weight.T + self.bias)

    def times(self, factor: float) -> Dense:
        return Dense(factor * self.weight, factor * self.bias)

    def plus(self, other: Dense) -> Dense:
        return Dense(self.weight + other.weight, self.bias + other.bias)


class Correction(NamedTuple):
    gain: Array
    offset: Array

    def __call__(self, values: Array) -> Array:
        return np.asarray(values * self.gain + self.offset)

    def undo(self, values: Array) -> Array:
        return np.asarray((values - self.offset) / self.gain)

    def then(self, later: Correction) -> Correction:
        return Correction(self.gain * later.gain, later(self.offset))


@dataclass(frozen=True, eq=False)
class Network:
    """Its logits weigh all classes alike. The line's class shares are put back at the end."""

    correction: Correction
    engine: Engine
    """Takes corrected spectra."""
    head: tuple[Dense, ...]
    shortcut: Dense | None
    """Adds to the logits straight from `with_shapes`. A graph need not have one."""

    @staticmethod
    def of(model: Model) -> Network:
        variant = model.variant("onnx-float")
        slots = {
            name: tensor.astype(float) for name, tensor in model.arrays("weights").items() if name in variant.slots
        }
        gain, offset = slots["correction.gain"], slots["correction.offset"]
        plain = {"correction.gain": np.ones_like(gain), "correction.offset": np.zeros_like(offset)}
        engine = open_engine(variant.runtime, for_tables(overwrite(model.graph(variant.name), variant.slots, plain)))
        dense = {
            name: Dense(slots[f"{name}.weight"], slots[f"{name}.bias"])
            for name in (slot.removesuffix(".weight") for slot in slots if slot.endswith(".weight"))
        }
        head = tuple(dense[_head_name(number)] for number in range(len(dense)) if _head_name(number) in dense)
        network = Network(Correction(gain, offset), engine, head, dense.get("shortcut"))
        return network.shifted(-prior_bias(model.manifest.prior))

    def features(self, corrected: Array) -> Array:
        return self.engine.collect(corrected, self.engine.features)[0]

    def hidden(self, corrected: Array) -> Array:
        """What the head's last layer reads."""
        rows = self.features(corrected)
        for layer in self.head[:-1]:
            rows = layer(rows).clip(0)
        return rows

    def logits(self, values: Array) -> Array:
        corrected = self.correction(values)
        return self.finish(corrected, self.hidden(corrected))

    def finish(self, corrected: Array, hidden: Array) -> Array:
        return self.head[-1](hidden) + (self.shortcut(with_shapes(corrected)) if self.shortcut else 0)

    def scaled(self, factor: float) -> Network:
        shortcut = self.shortcut.times(factor) if self.shortcut else None
        return replace(self, head=(*self.head[:-1], self.head[-1].times(factor)), shortcut=shortcut)

    def shifted(self, bias: Array) -> Network:
        return replace(self, head=(*self.head[:-1], self.head[-1]._replace(bias=self.head[-1].bias + bias)))

    def tensors(self) -> dict[str, Array]:
        parts: dict[str, Dense | Correction | None] = {"correction": self.correction, "shortcut": self.shortcut}
        parts |= {_head_name(number): layer for number, layer in enumerate(self.head)}
        return {f"{name}.{key}": value for name, part in parts.items() if part for key, value in part._asdict().items()}


def with_shapes(corrected: Array) -> Array:
    """Each spectrum, and beside it its standard normal variate."""
    return np.hstack([corrected, standardise(corrected)[0]])


def _head_name(number: int) -> str:
    return f"head.layers.{2 * number}"  # a ReLU lies between each two
