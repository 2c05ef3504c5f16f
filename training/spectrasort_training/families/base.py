from abc import abstractmethod
from dataclasses import dataclass, field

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
    @abstractmethod
    def fit(self, rows: Rows, job: Job) -> Learnt: ...
