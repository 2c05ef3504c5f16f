from abc import abstractmethod

from spectrasort.schema import Schema
from spectrasort.spectra.spectra import Array
from spectrasort_training.layers import Layer
from spectrasort_training.rows import Job, Rows

Fitted = tuple[Layer, Array]
"""A layer, and the axis of what comes out of it."""


class Step(Schema):
    @abstractmethod
    def fit(self, rows: Rows, job: Job) -> Fitted: ...
