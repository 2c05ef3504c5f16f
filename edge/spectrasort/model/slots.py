"""Overwriting tensors inside an exported graph, without PyTorch or a converter."""

from collections.abc import Mapping

import numpy as np

from spectrasort.errors import InputError
from spectrasort.model.manifest import Slot
from spectrasort.spectra.spectra import Array


def tensor_bytes(tensor: Array) -> bytes:
    return np.asarray(tensor, "<f4").tobytes()


def overwrite(graph: bytes, slots: Mapping[str, Slot], tensors: Mapping[str, Array]) -> bytes:
    content = bytearray(graph)
    for name, tensor in tensors.items():
        if name not in slots or slots[name].shape != tensor.shape:
            raise InputError(f"The graph has no slot {name} of shape {tensor.shape}.")
        offset = slots[name].offset
        content[offset : offset + 4 * tensor.size] = tensor_bytes(tensor)
    return bytes(content)
