"""Teaching a model a new variety or instrument from a few labelled spectra, without PyTorch."""

from spectrasort.adaptation.adapting import adapt
from spectrasort.adaptation.outcome import Adaptation, Method, Reason

__all__ = ["Adaptation", "Method", "Reason", "adapt"]
