from abc import abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

from spectrasort.schema import Schema
from spectrasort_training.layers import Chain, Layer
from spectrasort_training.rows import Job, Rows


@dataclass(frozen=True)
class Learnt:
    """`head(body(x))` gives logits that weigh every class alike."""

    body: Layer
    head: Chain
    curves: dict[str, list[float]] = field(default_factory=dict)
    """Losses by epoch."""


class Family(Schema):
    check_share: ClassVar[float] = 0.1
    """The share of rows that the final fit leaves for checking exports. Judging int8 takes the most."""

    @abstractmethod
    def fit(self, rows: Rows, job: Job) -> Learnt: ...
