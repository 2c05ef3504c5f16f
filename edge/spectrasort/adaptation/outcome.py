"""What an adaptation is asked for, and what it gives."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

from spectrasort.model.file import Model
from spectrasort.model.manifest import Share


class Method(str, Enum):
    AUTO = "auto"
    PUBLISHED = "published"


class Reason(str, Enum):
    """What was done and why. Only the first two give a new model."""

    BETTER = "better"
    LIMITS_ONLY = "limits-only"
    NO_GAIN = "no-gain"
    NOT_LEARNT = "not-learnt"
    ALREADY_FITTED = "already-fitted"


_ADVICE = {
    Reason.BETTER: "The model has learnt the new material; check a few sorted items before relying on it.",
    Reason.LIMITS_ONLY: "The classifier still holds, so the model has only learnt to accept the new material.",
    Reason.NO_GAIN: "Adapting would gain nothing that these labels can show, so the current model is kept; "
    "about {more} more labels of each class could show whether it would halve the error.",
    Reason.NOT_LEARNT: "No adaptation told these classes apart better than guessing, so the current model is kept; "
    "check the labels and the references, then add {more} more labels of each class.",
    Reason.ALREADY_FITTED: "The model was already fitted to these spectra, so it is kept; "
    "add {more} more labels of each class, from items that it has not seen.",
}


@dataclass(frozen=True)
class Adaptation:
    """Errors are balanced over the labelled classes, and count `unknown` as wrong."""

    model: Model
    """The model to use: the given one itself unless `adapted`."""
    reason: Reason
    before: Share
    after: Share
    """On rows held out from the fit. Unless `adapted`, the error of the adaptation that was turned down."""
    labelled: int
    unlabelled: int
    more_labels: int
    """How many more of each class would help, or 0."""
    notes: tuple[str, ...]

    @property
    def adapted(self) -> bool:
        return self.reason in (Reason.BETTER, Reason.LIMITS_ONLY)

    @property
    def advice(self) -> str:
        return _ADVICE[self.reason].format(more=self.more_labels)

    def summary(self) -> dict[str, Any]:
        plain = {"model": self.model.id, "before": self.before.model_dump(), "after": self.after.model_dump()}
        return {"adapted": self.adapted, "advice": self.advice} | vars(self) | plain
