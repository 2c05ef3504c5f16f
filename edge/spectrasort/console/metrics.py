"""The line's state in Prometheus's text format. `docs/monitoring.md` lists the metrics."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from spectrasort.verdict import Verdict

CONTENT_TYPE = "text/plain; version=0.0.4"
STATES = ("starting", "warming up", "needs references", "sorting", "collecting", "capturing", "paused", "fault")


def exposition(ask: Callable[[str], dict[str, Any]]) -> bytes:
    return generate_latest(_Line(ask("status"), ask("totals"), ask("drift")))


@dataclass
class _Line(Collector):
    """Every series has the label `line`, so that a rule can name the line whatever its address."""

    status: dict[str, Any]
    totals: dict[str, Any]
    drift: dict[str, Any]

    def collect(self) -> Iterator[Metric]:
        status, totals = self.status, self.totals
        about = {key: status[key] or "" for key in ("product", "model", "variant", "instrument")}
        info = GaugeMetricFamily("spectrasort_info", "What the line sorts with.", labels=["line", *about])
        info.add_metric([status["name"], *about.values()], 1)
        yield info

        # A counter that is there from the start shows its first increase.
        lanes = dict.fromkeys(status["lanes"], 0) | totals["lanes"]
        verdicts = dict.fromkeys(map(str, Verdict), 0) | totals["verdicts"]
        yield self._family("items", "Items sent to each lane.", "lane", lanes, CounterMetricFamily)
        yield self._family("verdicts", "Items with each verdict.", "verdict", verdicts, CounterMetricFamily)
        yield self._histogram("decision", "From an item's last frame to its decision.", totals["decision_us"])
        yield self._histogram("valve_late", "How late each pulse began.", totals["valve_late_us"])
        if (budget_us := status["timing"]["budget_us"]) is not None:
            yield self._gauge("decision_budget_seconds", "The time that a decision may take.", budget_us / 1e6)

        yield self._family("state", "1 for the present state.", "state", _marks(STATES, [status["state"]]))
        yield self._family("alarm", "1 for each alarm that stands.", "alarm", dict.fromkeys(status["alarms"], 1))
        ages = {kind: status[f"{kind}_age_s"] for kind in ("dark", "white")}
        yield self._family("reference_age_seconds", "The age of each reference.", "reference", ages)
        yield self._gauge("realtime", "1 if the valves run at real-time priority.", status["realtime"])
        yield self._gauge("shadow", "1 while items are judged and no valve fires.", status["shadow"])

        advice = _marks(("references", "adapt"), [self.drift["advice"]])
        yield self._family("drift_advice", "1 for the remedy that the drift calls for.", "advice", advice)
        for point in self.drift["points"][-1:]:
            measures = {name: point[name] for name in ("novelty", "confidence", "unknown", "uncertain")}
            yield self._family("drift", "The latest point of the drift chart.", "measure", measures)
            yield self._family("class_share", "Each class's share at that point.", "class", point["shares"])

    def _family(
        self,
        name: str,
        meaning: str,
        label: str,
        values: Mapping[str, float | None],
        kind: type[GaugeMetricFamily | CounterMetricFamily] = GaugeMetricFamily,
    ) -> Metric:
        family = kind(f"spectrasort_{name}", meaning, labels=["line", label])
        for key, value in values.items():
            if value is not None:
                family.add_metric([self.status["name"], key], value)
        return family

    def _gauge(self, name: str, meaning: str, value: float) -> Metric:
        family = GaugeMetricFamily(f"spectrasort_{name}", meaning, labels=["line"])
        family.add_metric([self.status["name"]], value)
        return family

    def _histogram(self, name: str, meaning: str, tally_us: dict[str, Any]) -> Metric:
        family = HistogramMetricFamily(f"spectrasort_{name}_seconds", meaning, labels=["line"])
        bounds = [*(str(bound / 1e6) for bound in tally_us["bounds"]), "+Inf"]
        buckets = list(zip(bounds, accumulate(tally_us["counts"]), strict=True))
        family.add_metric([self.status["name"]], buckets, tally_us["sum"] / 1e6)
        return family


def _marks(names: Iterable[str], present: list[str]) -> dict[str, float]:
    return {name: name in present for name in names}
