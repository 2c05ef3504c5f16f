"""Whether the items are still like those that the model was trained on, judged a window at a time."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from math import sqrt
from statistics import mean, median
from typing import Any, Literal

from spectrasort.line.messages import Alarm
from spectrasort.model.file import Model
from spectrasort.verdict import WELL_LIT, Decision

_KEPT_POINTS, _BASELINE_ROWS = 500, 200
_SIGMAS = 4
_LEAST_CHANGE = {"unknown": 0.05, "uncertain": 0.1, "share": 0.2}
_ADVICE = {
    "references": "Take the references again.",
    "adapt": "New references did not help: capture a few items of each class, and adapt.",
}


class DriftWatch:
    """Novelty and verdicts are held against the model's figures, and class shares against the lot's first window."""

    def __init__(self, model: Model, variant: str | None, window: int) -> None:
        stored, validation = model.arrays("spectra")["values"], model.manifest.validation
        novelty = model.engine(variant).outputs(stored[:: 1 + len(stored) // _BASELINE_ROWS])[1]
        self._most_novelty = (1 + median(novelty.tolist())) / 2
        self._usual = {name: validation.verdicts.get(name, 0) / validation.rows for name in ("unknown", "uncertain")}
        self._classes, self._size, self._window = model.classes, window, list[tuple[int, Decision]]()
        self._shares: dict[str, float] | None = None
        self._retaken = False
        self.points = deque[dict[str, Any]](maxlen=_KEPT_POINTS)
        self.since: int | None = None
        """The middle item of the first window that had drifted."""
        self.advice: Literal["references", "adapt"] | None = None

    def new_lot(self) -> None:
        self._window, self._shares = [], None

    def new_references(self) -> None:
        self._window, self._retaken = [], self.since is not None

    def add(self, item: int, decision: Decision) -> Iterator[Alarm]:
        if decision.verdict not in WELL_LIT or not decision.novelty >= 0:
            return
        self._window.append((item, decision))
        if len(self._window) < self._size:
            return
        window, self._window = self._window, []
        self.points.append(point := self._summary([decision for _, decision in window]))
        if signs := list(self._signs(point)):
            self.since = self.since or window[len(window) // 2][0]
            self.advice = "adapt" if self._retaken else "references"
            yield Alarm("drift", f"Of the last {self._size} items, {' and '.join(signs)}. {_ADVICE[self.advice]}")
        else:
            self.since, self.advice, self._retaken, self._shares = None, None, False, self._shares or point["shares"]
            yield Alarm("drift", None)

    def _summary(self, decisions: list[Decision]) -> dict[str, Any]:
        verdicts, labels = Counter(str(each.verdict) for each in decisions), Counter(each.label for each in decisions)
        return {
            "time": time.time(),
            "novelty": median(each.novelty for each in decisions),
            "confidence": mean(each.probability for each in decisions),
            **{name: verdicts[name] / self._size for name in self._usual},
            "shares": {name: labels[name] / self._size for name in self._classes},
        }

    def _signs(self, point: dict[str, Any]) -> Iterator[str]:
        risen = [name for name, usual in self._usual.items() if point[name] - usual > self._margin(usual, name)]
        for name in risen:
            yield f"{point[name]:.0%} are {name}"
        if "unknown" in risen:  # their classes mean nothing
            return
        if point["novelty"] > self._most_novelty:
            yield "most are nearly unknown"
        for name, usual in (self._shares or {}).items():
            if point["shares"][name] - usual > self._margin(usual, "share", windows=2):
                yield f"{point['shares'][name]:.0%} are {name}, up from {usual:.0%}"

    def _margin(self, usual: float, kind: str, windows: int = 1) -> float:
        """A change counts if it is more than chance, and enough to matter."""
        likely = (usual * self._size + 2) / (self._size + 4)
        return max(_SIGMAS * sqrt(windows * likely * (1 - likely) / self._size), _LEAST_CHANGE[kind])
