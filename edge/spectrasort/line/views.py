"""The commands that change nothing."""

from collections import Counter

import numpy as np

from spectrasort.journal import checks, labels, lots
from spectrasort.journal.database import reading
from spectrasort.line.desk import Answer, Desk, Name


class Views(Desk):
    def status(self) -> Answer:
        line, config = self._line, self._config
        with line.lock:
            (state, advice), sorter = line.state(), line.sorter
            white, darks = line.references.white, line.references.darks
            need = line.referee and line.referee.need(line.references)
            adapting = {"kind": "adapt"} if line.adapting else None
            return line.tally.status() | {
                "name": config.name,
                "state": state,
                "advice": advice,
                "needs": need[0] if need else None,
                "warming_s": round(line.optics.warming_s),
                "alarms": dict(line.alarms.standing),
                "task": line.errand.describe() if line.errand else adapting,
                "lot": line.lot,
                "shadow": bool(line.shadow),
                "product": line.shelf.product if sorter.model else None,
                "model": sorter.id,
                "classes": sorter.model.classes if sorter.model else [],
                "variant": sorter.variant,
                "instrument": line.opened and line.opened.name,
                "dark_age_s": round(darks[0].taken.age_s) if darks else None,
                "white_age_s": white and round(white.taken.age_s),
                "can_darken": bool(config.optics),
                "realtime": bool(line.children.vitals.realtime),
                "pids": line.children.pids,
            }

    def totals(self) -> Answer:
        with self._line.lock:
            return self._line.tally.totals()

    def spectrum(self) -> Answer:
        """The latest item's, with the range of the training spectra."""
        with self._line.lock:
            scale, latest, watches = self._line.scale, self._line.latest, self._line.watches
        low, high = watches.training_range if watches and scale else (None, None)
        return {
            "wavelengths": scale.grid if scale else [],
            "unit": scale and scale.unit,
            "signal": scale and scale.signal,
            "latest": np.nan_to_num(np.frombuffer(latest, "<f4")).tolist() if latest else None,
            "low": low,
            "high": high,
        }

    def drift(self) -> Answer:
        with self._line.lock:
            drift = self._line.watches and self._line.watches.drift
            return {"advice": drift and drift.advice, "points": list(drift.points) if drift else []}

    def models(self) -> Answer:
        return self._line.shelf.describe()

    def captured(self) -> Answer:
        """The labelled items that `adapt` would learn from."""
        with reading(self._config.state) as journal:
            return {"counts": Counter(labels.recent(journal, self._line.sorter.id).values())}

    def lots(self) -> Answer:
        with reading(self._config.state) as journal:
            return {"lots": lots.latest(journal)}

    def report(self, lot: Name) -> Answer:
        self._line.journal.write()
        with reading(self._config.state) as journal:
            return lots.report(journal, lot)

    def checks(self, sample: Name | None = None) -> Answer:
        with reading(self._config.state) as journal:
            return checks.chart(journal, sample)
