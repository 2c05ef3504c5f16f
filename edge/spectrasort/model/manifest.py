"""What a model file says about itself. `docs/model-file.md` describes each field."""

from typing import Any, Literal

from pydantic import Field

from spectrasort.schema import Schema
from spectrasort.spectra.signal import Signal, Unit

FORMAT_VERSION = 1
INT8_AGREEMENT = 0.99
"""The share of float's decisions that an int8 variant must repeat."""

Runtime = Literal["onnx", "tflite"]


class Share(Schema):
    """A proportion with its 95 % confidence interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})"


class ClassScores(Schema):
    rows: int
    precision: float
    recall: float
    f1: float


class Scores(Schema):
    """How a model did on labelled rows."""

    rows: int
    groups: int
    accuracy: Share
    balanced_accuracy: Share
    kappa: float
    classes: dict[str, ClassScores]
    confusion: list[list[int]]
    """Counts by true class (rows) and predicted class (columns), in the model's order."""
    verdicts: dict[str, int]
    ok_accuracy: Share | None
    ok_probability: float | None
    """The mean probability of the `ok` rows, which should match their accuracy."""
    losses: dict[str, Share]
    """For each protected class, the share that was `ok` as another class."""

    @property
    def beats_chance(self) -> bool:
        return self.balanced_accuracy.low > 1 / sum(scores.rows > 0 for scores in self.classes.values())


class Protection(Schema):
    share: float
    """At least this much of the class is to be given no other class."""
    ceiling: float
    """Another class is `ok` only while this class's probability is under the ceiling."""


class Thresholds(Schema):
    confidence: float
    protect: dict[str, Protection] = Field(default_factory=dict)


class Exposure(Schema):
    """How the training spectra were lit, which tells a dark or clipped spectrum from a merely unusual one."""

    lowest_mean: float
    highest_mean: float
    least_spread: float
    longest_plateau: int
    noise: float
    """Standard deviation of band-to-band noise, in the model's signal, with any that training added."""


class Slot(Schema):
    """A little-endian float32 tensor, in C order, that can be overwritten inside a graph's bytes."""

    offset: int
    shape: tuple[int, ...]


class Check(Schema):
    """A variant against PyTorch."""

    held_out_rows: int
    agreement: float
    largest_difference: float


class Variant(Schema):
    runtime: Runtime
    precision: Literal["float", "int8"]
    slots: dict[str, Slot]
    check: Check

    @property
    def name(self) -> str:
        return f"{self.runtime}-{self.precision}"

    @property
    def file_name(self) -> str:
        return f"{self.precision}.{self.runtime}"


class Manifest(Schema):
    format_version: int = FORMAT_VERSION
    classes: tuple[str, ...]
    grid: tuple[float, ...]
    unit: Unit
    signal: Signal | None
    percent: bool
    prior: tuple[float, ...]
    thresholds: Thresholds
    exposure: Exposure
    recipe: dict[str, Any]
    layers: dict[str, Any]
    """How training rebuilds the PyTorch graph from the stored weights."""
    validation: Scores
    extraction: str | None = None
    """How `extract` made the training spectra from cubes, which `map` repeats."""
    span: tuple[float, float] | None = None
    """The part of `grid` that is measured, after adapting to a narrower instrument. Bands beyond repeat its ends."""
    lineage: tuple[str, ...] = ()
    """Ids of the models that this one was made from, oldest first."""
    variants: dict[str, Variant] = Field(default_factory=dict)
    default_variant: str = "onnx-float"
    checksums: dict[str, str] = Field(default_factory=dict)
