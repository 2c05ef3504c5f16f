"""Preprocessing steps. Each is settings in a recipe, and fits to layers that are exported inside the graph."""

from typing import Annotated

from pydantic import Field

from spectrasort_training.steps.augment import Augment
from spectrasort_training.steps.continuum import Continuum
from spectrasort_training.steps.filters import Derivative, Dwt, SavitzkyGolay
from spectrasort_training.steps.scatter import Absorbance, Msc, SnvStep
from spectrasort_training.steps.selection import Cars, Correlation, Crop, Loadings, Spa, Uve
from spectrasort_training.steps.variance import Emphasise, Pca, Standardise, Whiten

AnyStep = Annotated[
    Crop
    | Absorbance
    | SnvStep
    | Msc
    | SavitzkyGolay
    | Derivative
    | Continuum
    | Dwt
    | Pca
    | Standardise
    | Whiten
    | Emphasise
    | Cars
    | Spa
    | Uve
    | Loadings
    | Correlation
    | Augment,
    Field(discriminator="step"),
]
