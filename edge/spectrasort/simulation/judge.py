"""Holding the journal against what physically happened."""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spectrasort.journal.database import reading
from spectrasort.model.file import Model
from spectrasort.model.metrics import percentiles
from spectrasort.simulation.rig import Rig
from spectrasort.simulation.world import NEVER, Passage, open_world
from spectrasort.spectra.spectra import Spectra
from spectrasort.text import find
from spectrasort.verdict import Verdict

_LINE_VERDICTS = (Verdict.LATE, Verdict.CROWDED, Verdict.STALE, Verdict.FAULT)
_MOST_LINE_FALLBACK, _MOST_DIFFERENCE = 0.001, 0.02


@dataclass(frozen=True, slots=True)
class Fate:
    """One physical item."""

    passage: Passage
    row: int
    bin: str
    record: Any
    """Its row in the journal, if it has one."""


def fates(rig: Rig, state: Path, end_ns: int) -> list[Fate]:
    world = open_world(rig)
    passages = [passage for passage in world.at_eye(rig.plan.start_ns, end_ns) if passage.leave_ns < NEVER]
    valves = {lane: rig.pin(valve.pin).changes for lane, valve in rig.plan.valves.items()}
    enters, records = [passage.enter_ns for passage in passages], {}
    with reading(state) as journal:
        for record in journal.execute("SELECT * FROM items WHERE detected_ns >= ? ORDER BY id", [rig.plan.start_ns]):
            index = bisect_right(enters, record["detected_ns"]) - 1
            if index >= 0 and record["detected_ns"] <= passages[index].leave_ns:
                records[index] = record
    conditions = rig.conditions
    return [
        Fate(passage, rig.row_of(passage.item, conditions), world.landing(passage, valves), records.get(n))
        for n, passage in enumerate(passages)
    ]


def report(
    rig: Rig, items: Sequence[Fate], fed: Spectra, model: Model, variant: str, lanes: Mapping[str, str]
) -> dict[str, Any]:
    """`fed` has the rows in the order in which they are fed, again and again."""
    recorded = [fate for fate in items if fate.record]
    verdicts = Counter(fate.record["verdict"] for fate in recorded)
    misrouted = sum(fate.bin != (fate.record["lane"] if fate.record else rig.plan.fallback) for fate in items)
    rows = [fate.row for fate in items]
    offline = model.predict(fed, variant)
    ok = [(fate.row, fate.bin) for fate in recorded if (fate.record["verdict"], fate.record["mode"]) == ("ok", "sort")]
    sortable = [fate.row for fate in items if not fate.record or fate.record["mode"] == "sort"]  # no captures
    ok_offline = [(row, lanes[offline[row].label]) for row in sortable if offline[row].verdict is Verdict.OK]
    labels = [""] * len(fed) if fed.labels is None else [find(name, model.classes) or name for name in fed.labels]

    def accuracy(sorted_items: list[tuple[int, str]]) -> float | None:
        known = [lanes.get(labels[row]) == lane for row, lane in sorted_items if labels[row]]
        return round(sum(known) / len(known), 4) if known else None

    bins: dict[str, Counter[str]] = {name: Counter() for name in [*rig.plan.valves, rig.plan.fallback]}
    for row, fate in zip(rows, items, strict=True):
        bins.setdefault(fate.bin, Counter())[labels[row] or "unlabelled"] += 1
    count, lags = max(len(items), 1), Counter[str]()
    for path in rig.folder.glob("lag-*.json"):
        lags.update(json.loads(path.read_text()))
    span_s = (items[-1].passage.enter_ns - items[0].passage.enter_ns) / 1e9 if items else 0
    lost = sum(verdicts[verdict] for verdict in _LINE_VERDICTS) + len(items) - len(recorded)
    differences = (len(ok) - len(ok_offline)) / count, (accuracy(ok) or 0) - (accuracy(ok_offline) or 0)
    return {
        "items": len(items),
        "misrouted": misrouted,
        "unrecorded": len(items) - len(recorded),
        "fallback": {str(verdict): verdicts[verdict] for verdict in Verdict if verdict is not Verdict.OK},
        "ok_share": round(len(ok) / count, 4),
        "accuracy": accuracy(ok),
        "predict": {"ok_share": round(len(ok_offline) / count, 4), "accuracy": accuracy(ok_offline)},
        "held": not misrouted and lost < _MOST_LINE_FALLBACK * count and max(map(abs, differences)) <= _MOST_DIFFERENCE,
        "items_per_second": round((len(items) - 1) / span_s, 2) if span_s else 0,
        "variant": variant,
        "classes": list(model.classes),
        "bins": {name: dict(contents) for name, contents in bins.items()},
        **{
            name: percentiles([fate.record[name] for fate in recorded if fate.record[name] is not None])
            for name in ("decision_us", "valve_late_us")
        },
        "simulator_lag_us": percentiles(np.repeat(np.array(list(lags), float), list(lags.values()))),
    }
