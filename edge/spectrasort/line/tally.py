"""Counts and timings of the items since the service started, and since the lot began."""

import time
from bisect import bisect_left
from collections import Counter, deque
from typing import Any

from spectrasort.line.budget import decision_allowance_ms
from spectrasort.line.config import Config
from spectrasort.line.messages import Routed

_LATEST = 200
_BOUNDS_US = (10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 25_000, 50_000, 100_000, 250_000)


class Timing:
    def __init__(self) -> None:
        self._counts, self._sum, self._latest = [0] * (len(_BOUNDS_US) + 1), 0.0, deque[float](maxlen=5 * _LATEST)

    def add(self, microseconds: float | None) -> None:
        if microseconds is not None:
            self._counts[bisect_left(_BOUNDS_US, microseconds)] += 1
            self._sum += microseconds
            self._latest.append(microseconds)

    @property
    def p99(self) -> float | None:
        return round(sorted(self._latest)[99 * len(self._latest) // 100], 1) if self._latest else None

    def histogram(self) -> dict[str, Any]:
        return {"bounds": _BOUNDS_US, "counts": list(self._counts), "sum": self._sum}


class Tally:
    def __init__(self, config: Config) -> None:
        self._config, self._ever, self._in_lot = config, Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        self._times, self._decision, self._valve = deque[int](maxlen=_LATEST), Timing(), Timing()
        self._first_of_lot = 0

    def add(self, routed: Routed) -> None:
        self._ever[kind := (routed.lane, str(routed.verdict))] += 1
        self._in_lot[kind] += routed.item >= self._first_of_lot
        self._times.append(routed.detected_ns)
        self._decision.add(routed.decision_us)
        self._valve.add(routed.valve_late_us)

    def restart(self, first_item: int) -> None:
        self._in_lot, self._first_of_lot = Counter(), first_item

    def status(self) -> dict[str, Any]:
        span = (time.monotonic_ns() - self._times[0]) / 1e9 if self._times else 0
        timing = {"decision_us": self._decision.p99, "valve_late_us": self._valve.p99}
        return self._counts(self._in_lot) | {
            "items": self._in_lot.total(),
            "items_per_second": round((len(self._times) - 1) / span, 2) if span else 0,
            "timing": timing | {"budget_us": round(1000 * decision_allowance_ms(self._config))},
        }

    def totals(self) -> dict[str, Any]:
        timings = {"decision_us": self._decision.histogram(), "valve_late_us": self._valve.histogram()}
        return self._counts(self._ever) | timings

    def _counts(self, counted: Counter[tuple[str, str]]) -> dict[str, Any]:
        lanes, verdicts = dict.fromkeys([*self._config.lanes, self._config.fallback.name], 0), Counter[str]()
        for (lane, verdict), count in counted.items():
            lanes[lane] += count
            verdicts[verdict] += count
        return {"lanes": lanes, "verdicts": dict(+verdicts)}
