"""The simulated operator's hands, which fill the hopper with one class for a capture."""

import time

from spectrasort.errors import InputError, some
from spectrasort.simulation.rig import Rig
from spectrasort.simulation.world import open_world
from spectrasort.text import find


def load_hopper(folder: str, label: str | None) -> None:
    """`None` puts the usual mixture back."""
    rig = Rig(folder)
    known = sorted(set(rig.plan.labels) - {""})
    if label and not (label := find(label, known)):
        raise InputError(f"The simulated hopper can be filled only with: {some(known) or 'unlabelled items'}.")
    loads = (*rig.conditions.loads, (open_world(rig).issued(time.monotonic_ns()), label))
    rig.conditions = rig.conditions.model_copy(update={"loads": loads})
