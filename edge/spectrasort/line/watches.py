"""Everything that watches the items that one model decides."""

from collections.abc import Iterator

import numpy as np

from spectrasort.line.alarms import LightWatch, ShareWatch
from spectrasort.line.config import Config
from spectrasort.line.drift import DriftWatch
from spectrasort.line.messages import ORDINARY, Alarm, Routed, Seen
from spectrasort.model.file import Model


class Watches:
    """Items that the operator passes on purpose, or that an earlier model decided, are left out."""

    def __init__(self, config: Config, model: Model, variant: str | None) -> None:
        self.shares, self._light = ShareWatch(config), LightWatch(config, model)
        self.drift = DriftWatch(model, variant, config.alarms.window)
        self.training_range = np.quantile(model.arrays("spectra")["values"], [0.01, 0.99], axis=0).tolist()
        self.first_setup = 0

    def routed(self, routed: Routed) -> Iterator[Alarm]:
        if routed.mode in ORDINARY and (routed.setup or self.first_setup) >= self.first_setup:
            yield from self.shares.add(routed)
            if routed.decision:
                yield from self.drift.add(routed.item, routed.decision)

    def seen(self, seen: Seen) -> Iterator[Alarm]:
        if seen.setup >= self.first_setup:
            yield from self._light.add(seen)
