"""What fitting works on."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import nn

from spectrasort.spectra.signal import Signal
from spectrasort.spectra.spectra import Array


@dataclass(frozen=True, eq=False)
class Rows:
    """Labelled rows at some stage of preprocessing."""

    values: Array
    axis: Array
    """The wavelength of each column, or its index once columns are no longer bands."""
    truth: Array
    groups: Array
    class_count: int
    order: Array | None = None
    """A number for each row, such as pickling time, for the methods that need the rows in a series."""
    signal: Signal | None = None
    """What the values are, if that is known and no step has changed it."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, chosen: Array) -> Rows:
        order = None if self.order is None else self.order[chosen]
        return replace(
            self, values=self.values[chosen], truth=self.truth[chosen], groups=self.groups[chosen], order=order
        )

    @property
    def members(self) -> Array:
        """A column for each class: 1 for its rows and 0 for the others."""
        return np.asarray(np.eye(self.class_count)[self.truth])

    def within_classes(self) -> Array:
        """Each row less the mean of its class."""
        members = self.members
        return np.asarray(self.values - members @ (members.T @ self.values / members.sum(axis=0).clip(1)[:, None]))


@dataclass(frozen=True)
class Job:
    """How one fit is run."""

    seed: int = 0
    device: str = "cpu"
    progress: Callable[[float], None] = lambda share_done: None


@contextmanager
def one_thread() -> Iterator[None]:
    """So that a result does not depend on the number of cores. On matrices this small, more threads only wait."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(threads)


def apply(module: Callable[[torch.Tensor], torch.Tensor], values: Array) -> Array:
    """Rows through a module in float32, as they will go through the exported graph."""
    if isinstance(module, nn.Module):
        module.eval()
    with torch.no_grad():
        batches = [
            module(torch.from_numpy(np.array(values[i : i + 256], np.float32, order="C")))
            for i in range(0, len(values), 256)
        ]
    return torch.cat(batches).numpy().astype(float)


def rounding_errors(module: nn.Module, values: Array) -> Array:
    """How far float32 puts the module's outputs from their exact values, for some of the rows."""
    few = values[:: 1 + len(values) // 64].astype(np.float32)
    with torch.no_grad():
        return np.asarray(apply(module, few) - copy.deepcopy(module).double()(torch.tensor(few).double()).numpy())


def principal_axes(centred: Array, count: int) -> tuple[Array, Array]:
    """The largest variances of centred rows, and their directions, one a row."""
    if len(centred) >= centred.shape[1]:
        variances, directions = np.linalg.eigh(centred.T @ centred)
        variances, directions = variances[::-1][:count], directions.T[::-1][:count]
    else:
        variances, mixtures = np.linalg.eigh(centred @ centred.T)
        variances, directions = variances[::-1][:count], mixtures.T[::-1][:count] @ centred
        directions /= np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-300)
    real = variances > 1e-12 * variances[0]
    real[0] = True
    return variances[real].clip(1e-30) / len(centred), directions[real]
