"""The networks without a convolution: the cabbage paper's MLP, and the cotton seed paper's RNN and LSTM.

That paper gives the whole spectrum as one time step, so the recurrent weights only ever meet a state of zeros.
They are left out, and nothing can carry over from one item to the next.
"""

from itertools import pairwise
from typing import Literal

from torch import Tensor, nn

from spectrasort_training.families.network import Network
from spectrasort_training.layers import Layer

_MLP_WIDTHS, _RECURRENT_WIDTHS = (512, 256, 256, 128), (110, 55, 28)


class MlpBody(Layer):
    def __init__(self, columns: int) -> None:
        super().__init__(columns=columns)
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise((columns, *_MLP_WIDTHS)):
            self.layers.extend([nn.Linear(inputs, outputs), nn.ReLU()])

    def forward(self, x: Tensor) -> Tensor:
        features: Tensor = self.layers(x)
        return features


class FirstStep(nn.Module):
    """What an RNN or LSTM cell gives from a state of zeros. The forget gate has nothing to act on."""

    def __init__(self, inputs: int, outputs: int, gated: bool) -> None:
        super().__init__()
        self.gated, self.linear = gated, nn.Linear(inputs, 3 * outputs if gated else outputs)

    def forward(self, x: Tensor) -> Tensor:
        sums: Tensor = self.linear(x)
        if not self.gated:
            return sums.tanh()
        admit, cell, emit = sums.chunk(3, dim=1)
        return emit.sigmoid() * (admit.sigmoid() * cell.tanh()).tanh()


class RecurrentBody(Layer):
    def __init__(self, columns: int, gated: bool) -> None:
        super().__init__(columns=columns, gated=gated)
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise((columns, *_RECURRENT_WIDTHS)):
            self.layers.extend([FirstStep(inputs, outputs, gated), nn.LayerNorm(outputs), nn.Tanh()])

    def forward(self, x: Tensor) -> Tensor:
        features: Tensor = self.layers(x)
        return features


class Mlp(Network):
    name: Literal["mlp"] = "mlp"

    def body(self, columns: int) -> Layer:
        return MlpBody(columns)


class Recurrent(Network):
    name: Literal["rnn", "lstm"]

    def body(self, columns: int) -> Layer:
        return RecurrentBody(columns, gated=self.name == "lstm")
