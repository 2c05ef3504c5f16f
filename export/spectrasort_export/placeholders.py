"""Finding slots in a converted graph.

Converters rename constants, drop zero biases and unit gains, and merge equal tensors, so a slot cannot be found
by its name or by its real values. It is converted holding random values, which occur once in the file's bytes.
"""

import copy
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import nn

from spectrasort.errors import SpectrasortError
from spectrasort.model.manifest import Slot
from spectrasort.model.slots import tensor_bytes
from spectrasort.spectra.spectra import Array


def with_placeholders(module: nn.Module, slots: Sequence[str]) -> tuple[nn.Module, dict[str, Array]]:
    random, stand_in = np.random.default_rng(0), copy.deepcopy(module).eval()
    state = stand_in.state_dict()
    placeholders = {name: random.uniform(0.25, 0.75, state[name].shape).astype(np.float32) for name in slots}
    for name, values in placeholders.items():
        state[name].copy_(torch.from_numpy(values))
    return stand_in, placeholders


def locate(graph: bytes, placeholders: Mapping[str, Array]) -> dict[str, Slot]:
    slots = {}
    for name, values in placeholders.items():
        if (found := graph.count(content := tensor_bytes(values))) != 1:
            raise SpectrasortError(f"the converter left {found} copies of slot {name}, and adaptation needs one")
        slots[name] = Slot(offset=graph.index(content), shape=values.shape)
    return slots
