"""Model families. Each is settings in a recipe, and fits to a body and a head."""

from spectrasort_training.families.cocoon import CocoonCnn

AnyFamily = CocoonCnn
