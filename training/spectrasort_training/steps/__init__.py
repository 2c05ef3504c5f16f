"""Preprocessing steps. Each is settings in a recipe, and fits to layers that are exported inside the graph."""

from typing import Annotated

from pydantic import Field

from spectrasort_training.steps.scatter import SnvStep
from spectrasort_training.steps.variance import Standardise, Whiten

AnyStep = Annotated[SnvStep | Standardise | Whiten, Field(discriminator="step")]
