"""Model families. Each is settings in a recipe, and fits to a body and a head."""

from typing import Annotated

from pydantic import Field

from spectrasort_training.families.auto import Auto
from spectrasort_training.families.cae import CaeCnn
from spectrasort_training.families.cocoon import CocoonCnn
from spectrasort_training.families.cos_resnet import CosResnet
from spectrasort_training.families.dense import Mlp, Recurrent
from spectrasort_training.families.dwt import DwtCnn
from spectrasort_training.families.linear import Lda, Logistic, PlsDa
from spectrasort_training.families.seed import SeedCnn
from spectrasort_training.families.svm import Svm

AnyFamily = Annotated[
    Auto | CocoonCnn | CaeCnn | DwtCnn | SeedCnn | Mlp | Recurrent | CosResnet | PlsDa | Lda | Logistic | Svm,
    Field(discriminator="name"),
]
