"""Which alarms stand, and the ones that come from watching many items."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import get_args

import numpy as np

from spectrasort.line.config import AlarmName, Config
from spectrasort.line.messages import Alarm, Routed, Seen
from spectrasort.model.file import Model
from spectrasort.spectra.signal import Signal
from spectrasort.verdict import Verdict

_FADE_S = 60.0
# These say that something happened, so nothing says when it is over.
_EVENTS = set(get_args(AlarmName)) - {"silent", "drift", "check"}

log = logging.getLogger(__name__)


class Alarms:
    """An alarm that the config lets stop the line stands until `resume`. Others end by themselves, or fade."""

    def __init__(self, config: Config, record: Callable[[str, str], None]) -> None:
        self._stop, self._record = set[str](config.alarms.stop), record
        self.standing: dict[str, str] = {}
        self._latest: dict[str, float] = {}

    @property
    def stopping(self) -> list[str]:
        return [name for name in self.standing if name in self._stop]

    def update(self, alarm: Alarm) -> None:
        name, detail = alarm
        if detail is None:
            if name not in self._stop:
                self._end(name)
            return
        if name not in self.standing or (name not in _EVENTS and self.standing[name] != detail):
            log.warning("Alarm %s: %s", name, detail)
            self._record("alarm", f"{name}: {detail}")
        self.standing[name], self._latest[name] = detail, time.monotonic()

    def fade(self) -> None:
        for name in (_EVENTS - self._stop) & set(self.standing):
            if time.monotonic() - self._latest[name] > _FADE_S:
                self._end(name)

    def resume(self) -> None:
        for name in (_EVENTS | self._stop) & set(self.standing):
            self._end(name)

    def _end(self, name: str) -> None:
        if self.standing.pop(name, None):
            log.info("Alarm %s is over.", name)
            self._record("alarm over", name)


class ShareWatch:
    """The fallback share and each lane's share, over the latest items."""

    def __init__(self, config: Config) -> None:
        self._config, self._latest, self._counts = config, deque[str | None](), Counter[str | None]()

    def add(self, routed: Routed) -> Iterator[Alarm]:
        limits = self._config.alarms
        self._latest.append(lane := routed.lane if routed.verdict is Verdict.OK else None)
        self._counts[lane] += 1
        if len(self._latest) > limits.window:
            self._counts[self._latest.popleft()] -= 1
        if len(self._latest) < limits.window:
            return
        of_latest = f"of the last {limits.window} items"
        if (share := self._counts[None] / limits.window) > limits.most_fallback:
            yield Alarm("fallback-share", f"{share:.0%} {of_latest} fell back. `spectrasort status` gives the reasons.")
        for name, settings in self._config.lanes.items():
            least, most = settings.share
            share = self._counts[name] / limits.window / max(1 - settings.audit, 1e-9)
            if routed.mode == "sort" and not least <= min(share, 1) <= most:
                yield Alarm("lane-share", f'"{name}" took {share:.0%} {of_latest}, outside {least:.0%} to {most:.0%}.')


class LightWatch:
    """The light that items pass, against the training spectra of their class. A dimming lamp or window lowers it."""

    def __init__(self, config: Config, model: Model) -> None:
        stored = model.arrays("spectra")
        self._absorbance, self._limits = model.manifest.signal is Signal.ABSORBANCE, config.alarms
        means = stored["values"].mean(axis=1)
        self._usual = {name: float(np.median(means[stored["truth"] == n])) for n, name in enumerate(model.classes)}
        self._ratios: list[float] = []

    def add(self, seen: Seen) -> Iterator[Alarm]:
        usual, mean = self._usual[seen.decision.label], float(np.frombuffer(seen.spectrum, "<f4").mean())
        if self._absorbance or usual > 0:
            self._ratios.append(10 ** min(usual - mean, 9) if self._absorbance else mean / usual)
        if len(self._ratios) >= self._limits.window:
            light, self._ratios = float(np.median(self._ratios)), []
            if light < self._limits.least_light:
                yield Alarm("dim", f"Items show {light:.0%} of their usual light. Clean the window and check the lamp.")
