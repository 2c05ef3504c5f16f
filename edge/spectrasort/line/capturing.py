"""Passing a few items on purpose, and labelling items."""

import time
from typing import Annotated

from pydantic import Field

from spectrasort.errors import InputError, SpectrasortError, some
from spectrasort.journal import checks, items, labels
from spectrasort.journal.database import changing, reading
from spectrasort.line.desk import Answer, Desk, Name, wait_for
from spectrasort.line.errand import Errand
from spectrasort.line.messages import Alarm
from spectrasort.text import find

Seconds = Annotated[float, Field(gt=0, le=3600)]
_LOADING_S = 30


class Capturing(Desk):
    """Each of these leaves the line paused, since the hopper may not hold what is to be sorted."""

    def capture(
        self,
        label: Name,
        count: Annotated[int, Field(ge=1, le=10_000)] = 5,
        by_hand: bool = False,
        timeout_s: Seconds = 120,
    ) -> Answer:
        """Record the next items as this class. They go to the fallback lane. One that was badly lit does not count."""
        if model := self._line.sorter.model:
            if (known := find(label, model.classes)) is None:
                raise InputError(f'"{label}" is not one of the model\'s classes, which are {some(model.classes)}.')
            label = known
        errand = Errand("capture", label, count, feeds=not by_hand or bool(self._config.indexed))
        return {"items": self._run(errand, timeout_s)} | errand.describe()

    def check(self, sample: Name = "check", timeout_s: Seconds = 120) -> Answer:
        """Measure a stable sample just as an item is measured, and hold it against its earlier measurements."""
        self._one(Errand("check", sample, 1, self._one_at_a_time), timeout_s)
        with reading(self._config.state) as journal:
            chart = checks.chart(journal, sample)
        advice = f'The check sample "{sample}" is outside its control limits. Take references, and check it again.'
        with self._line.lock:
            self._line.alarms.update(Alarm("check", advice if chart["in_control"] is False else None))
        return chart

    def step(self, timeout_s: Seconds = 120) -> Answer:
        """Sort one item, and say which it was."""
        item = self._one(Errand("step", None, 1, self._one_at_a_time), timeout_s)
        with reading(self._config.state) as journal:
            return items.explain(journal, item)

    def cancel(self) -> Answer:
        if errand := self._line.errand:
            errand.over.set()
        return {}

    def forget_captures(self) -> Answer:
        with changing(self._config.state) as journal:
            return {"forgotten": labels.forget(journal, self._line.sorter.id)}

    def label(self, pairs: list[tuple[int, Name]]) -> Answer:
        """Late labels, for a user who may read the journal and not write it."""
        with changing(self._config.state) as journal:
            labels.attach(journal, dict(pairs), "late")
        return {"labelled": len(pairs)}

    @property
    def _one_at_a_time(self) -> bool:
        """Whether the feeder can bring a single item. On a real belt it is placed by hand."""
        return bool(self._config.indexed or self._config.simulation)

    def _one(self, errand: Errand, timeout_s: float) -> int:
        if not (taken := self._run(errand, timeout_s)):
            raise SpectrasortError("No item passed, or none that was well lit.")
        return taken[0]

    def _run(self, errand: Errand, timeout_s: float) -> list[int]:
        """The journal's ids of the items that were taken. `timeout_s` is the longest wait for the next one."""
        line = self._line
        with self._alone_at_the_beam():
            self._require_light()
            line.pause("The line stopped after a capture, a check or a step.")
            with line.lock:
                line.errand = errand
            try:
                if not self._drains(errand.over.is_set):
                    raise InputError("The line does not empty. Start the belt, and clear the photo-eye.")
                self._fill_simulated_hopper(errand.label if errand.kind == "capture" else None)
                with line.lock:
                    vitals = line.children.vitals
                    errand.first = vitals.upcoming if errand.kind == "step" else vitals.next_item
                    line.give_orders()
                taken = None
                while taken != (taken := len(errand.taken)) and not errand.over.is_set():
                    wait_for(lambda: errand.over.is_set() or len(errand.taken) != taken, timeout_s)
            finally:
                with line.lock:
                    line.errand = None
                    line.give_orders()
                self._fill_simulated_hopper(None)
            time.sleep(0.1)  # an item's spectrum comes from another process than its lane does
            base = line.journal.id_of(0)
            if errand.label:
                with changing(self._config.state) as journal:
                    labels.attach(journal, {base + item: errand.label for item in errand.taken}, errand.kind)
        return [base + item for item in errand.taken]

    def _require_light(self) -> None:
        line = self._line
        with line.lock:
            state, advice = line.state()
            lacking = line.referee and line.referee.lacking(line.references)
        if state == "fault" or lacking or line.optics.warming_s or not wait_for(lambda: line.in_step, _LOADING_S):
            raise InputError(f"The line cannot look at items yet. {lacking or advice}")

    def _fill_simulated_hopper(self, label: str | None) -> None:
        if self._config.simulation:
            from spectrasort.simulation.hands import load_hopper

            load_hopper(self._config.gpio.options["rig"], label)
