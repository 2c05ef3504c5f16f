"""Steps that take out differences in light path and scatter."""

from typing import Literal

from spectrasort_training.layers import Snv
from spectrasort_training.rows import Job, Rows
from spectrasort_training.steps.base import Fitted, Step


class SnvStep(Step):
    step: Literal["snv"] = "snv"

    def fit(self, rows: Rows, job: Job) -> Fitted:
        return Snv(), rows.axis
