"""Model families. Each is settings in a recipe, and fits to a body and a head."""

from typing import Annotated

from pydantic import Field

from spectrasort_training.families.cocoon import CocoonCnn
from spectrasort_training.families.linear import Lda, Logistic, PlsDa
from spectrasort_training.families.svm import Svm

AnyFamily = Annotated[CocoonCnn | PlsDa | Lda | Logistic | Svm, Field(discriminator="name")]
