"""What is said about one item."""

from enum import Enum
from typing import NamedTuple


class Verdict(str, Enum):
    """Whether a decision may be acted on, or why not. Equal to its own name as a string."""

    OK = "ok"
    UNCERTAIN = "uncertain"
    UNKNOWN = "unknown"
    SATURATED = "saturated"
    DARK = "dark"
    # Only the line gives these four.
    LATE = "late"
    CROWDED = "crowded"
    STALE = "stale"
    FAULT = "fault"

    def __str__(self) -> str:
        return self.value


WELL_LIT = (Verdict.OK, Verdict.UNCERTAIN, Verdict.UNKNOWN)
"""The verdicts of items whose spectrum can be learnt from."""


class Decision(NamedTuple):
    """The likeliest class, its calibrated probability, and whether to trust it."""

    label: str
    probability: float
    verdict: Verdict
    novelty: float
    """Distance from the training spectra; above 1 is `unknown`."""
