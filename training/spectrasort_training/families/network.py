"""Gradient descent, for every family that is a neural network."""

import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Annotated, ClassVar, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from spectrasort.errors import InputError
from spectrasort.model.metrics import balanced_weights
from spectrasort_training.families.base import Family, Learnt
from spectrasort_training.layers import Chain, Dense, Layer, Relu
from spectrasort_training.rows import Job, Rows, one_thread

_WARM_UP = 0.1  # of the updates: at the full rate, the first ones can switch every ReLU off for good

Loss = Callable[[Tensor, Tensor], Tensor]
Objective = tuple[Loss, Iterable[nn.Parameter]]
Dropout = Annotated[float, Field(ge=0, lt=1)]


class Network(Family):
    """A body, then dense layers. Batches draw every class equally often."""

    optimiser: Literal["adamw", "adam", "sgd"] = "adamw"
    learning_rate: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 0.05
    schedule: Literal["cosine", "constant"] | tuple[PositiveInt, ...] = "cosine"
    """A list gives the epochs at which the rate drops tenfold."""
    batch: Annotated[int, Field(ge=2, le=4096)] = 64
    epochs: Annotated[int, Field(ge=1, le=100_000)] = 15
    least_updates: Annotated[int, Field(ge=0, le=1_000_000)] = 600
    """A small table gets more epochs, to reach this many updates."""
    label_smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.05
    input_noise: NonNegativeFloat = 0.0
    """Standard deviation of fresh noise on each batch, after preprocessing."""

    hidden: ClassVar[tuple[int, ...]] = ()
    """Widths of the head's hidden layers."""

    @abstractmethod
    def body(self, columns: int) -> Layer: ...

    def body_for(self, rows: Rows) -> Layer:
        """For a body that starts from something measured on the training rows."""
        return self.body(rows.values.shape[1])

    def objectives(self, body: Layer, classify: Objective, columns: int, device: str) -> dict[str, Objective]:
        """What each batch minimises, in turn, each with an optimiser of its own."""
        return {"cross-entropy": classify}

    def fit(self, rows: Rows, job: Job) -> Learnt:
        with _repeatable(job):
            x, truth = torch.tensor(rows.values, dtype=torch.float32), torch.tensor(rows.truth)
            body = self.body_for(rows)
            widths = [body.eval()(x[:1]).shape[1], *self.hidden, rows.class_count]
            dense = [nn.Linear(*pair) for pair in pairwise(widths)]
            network = nn.Sequential(body, *[part for layer in dense for part in (nn.ReLU(), layer)][1:])
            network.to(job.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]

            def cross_entropy(batch: Tensor, classes: Tensor) -> Tensor:
                return nn.functional.cross_entropy(network(batch), classes, label_smoothing=self.label_smoothing)

            objectives = self.objectives(body, (cross_entropy, network.parameters()), x.shape[1], job.device)
            weights = torch.tensor(balanced_weights(rows.truth))
            curves = self._descend(objectives, x.to(job.device), truth.to(job.device), weights, job)
        network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
        return Learnt(body, Chain(layers=[part for layer in dense for part in (Relu(), Dense.of(layer))][1:]), curves)

    def _descend(
        self, objectives: dict[str, Objective], x: Tensor, truth: Tensor, weights: Tensor, job: Job
    ) -> dict[str, list[float]]:
        batches = math.ceil(len(x) / self.batch)
        epochs = max(self.epochs, math.ceil(self.least_updates / batches))
        kind = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam, "sgd": torch.optim.SGD}[self.optimiser]
        optimisers = {
            name: kind(own, weight_decay=self.weight_decay, fused=True) for name, (_, own) in objectives.items()
        }
        curves = defaultdict(list)
        for epoch in range(epochs):
            totals = dict.fromkeys(objectives, torch.zeros((), device=x.device))
            draws = torch.multinomial(weights, batches * self.batch, replacement=True).to(x.device)
            for number, chosen in enumerate(draws.split(self.batch)):
                batch = x[chosen]
                if self.input_noise:
                    batch += self.input_noise * torch.randn_like(batch)
                for name, optimiser in optimisers.items():
                    optimiser.param_groups[0]["lr"] = self._rate(epoch + number / batches, epochs)
                    optimiser.zero_grad()
                    loss = objectives[name][0](batch, truth[chosen])
                    torch.autograd.backward(loss)
                    optimiser.step()
                    totals[name] = totals[name] + loss.detach()
            for name, total in totals.items():
                if not total.isfinite():
                    raise InputError("Training diverged. Lower the recipe's learning_rate, or add a standardise step.")
                curves[name].append(total.item() / batches)
            job.progress((epoch + 1) / epochs)
        return dict(curves)

    def _rate(self, epoch: float, epochs: int) -> float:
        if self.schedule == "cosine":
            share = epoch / epochs
            return self.learning_rate * min(share / _WARM_UP, 1) * (1 + math.cos(math.pi * share)) / 2
        drops = () if self.schedule == "constant" else self.schedule
        return self.learning_rate * 0.1 ** sum(epoch >= drop for drop in drops)


@contextmanager
def _repeatable(job: Job) -> Iterator[None]:
    with (
        one_thread(),
        torch.random.fork_rng(),
        torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
    ):
        torch.manual_seed(job.seed)
        yield


def as_image(x: Tensor) -> Tensor:
    """A spectrum as one row of pixels. With 1×k two-dimensional layers, TFLite needs no transposes."""
    return x[:, None, None, :]


def flatten(image: Tensor) -> Tensor:
    """Channels last, which is how TFLite already holds them."""
    return image.permute(0, 2, 3, 1).flatten(1)
