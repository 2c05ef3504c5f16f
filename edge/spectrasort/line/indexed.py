"""Tracking on an indexed feeder, which holds one item in the beam until a pulse drops it and brings the next."""

from spectrasort.line.config import Config, Indexed, valve_of
from spectrasort.line.messages import Alarm, Inspected
from spectrasort.line.photo_eye import Sighting
from spectrasort.line.tracker import Item, Tracker, nanoseconds
from spectrasort.verdict import Verdict

_PATIENCE = 10  # frame periods, beyond the scans, before an unanswered item is late


class IndexedTracker(Tracker):
    def __init__(self, config: Config, indexed: Indexed, now: int, blocked: bool, first_item: int = 1) -> None:
        super().__init__(config, now, blocked, first_item)
        spectrometer = config.spectrometer
        periods = spectrometer.scans + spectrometer.buffered_frames + _PATIENCE
        self._patience = nanoseconds(periods * spectrometer.period_ms + config.inference.budget_ms)
        self._settle_ns, self._advance_ns, self._retry_ns = map(
            nanoseconds, (indexed.settle_ms, indexed.advance_ms, indexed.retry_ms)
        )
        # A dropped item has passed every valve, and each has shut again, after this long.
        self._drop_ns = max(nanoseconds(lane.pulse_ms + lane.lag_ms) for lane in config.lanes.values())
        self._held: Item | None = None
        self._late_at = self._advanced_at = now - self._retry_ns
        self._free_at = now + self._drop_ns
        self._drop_at: int | None = None  # set while the held item's valve is opening
        self._dropped = self._stuck = False

    @property
    def upcoming(self) -> int:
        return self._held.number if self._held and not self._dropped else self.next_item

    def drained(self, now: int) -> bool:
        return self.upcoming < self.next_item or now > self._advanced_at + self._retry_ns

    def resume(self, now: int) -> None:
        """What is still in the beam may be the same item or the next, so it is looked at afresh."""
        if self._stuck and self._eye.sighting:
            self._entered(self._eye.sighting)

    def next_pulse(self, now: int) -> int | None:
        item = self._held
        waiting = item and (item.answer or item.routed) and self._drop_at is None and not self._dropped
        return self._free_at if waiting and self._feeding and self._eye.blocked else None

    def _next_chore(self) -> int | None:
        return self._drop_at

    def _entered(self, sighting: Sighting) -> None:
        self._held, self._dropped, self._stuck = self._new_item(sighting), False, False

    def _left(self, sighting: Sighting) -> None:
        if self._held:  # with no lane yet, it fell out or was taken out
            self._route(self._held, Verdict.STALE)
        self._held = self._drop_at = None

    def _decided(self, item: Item, answer: Inspected) -> None:
        """It is routed when it is dropped."""

    def _advance(self, now: int) -> None:
        item, overdue = self._held, now >= max(self._advanced_at + self._retry_ns, self._free_at)
        if item is None:
            if self._feeding and overdue and self.beam_empty:
                self._signal_feeder(now)
        elif self._dropped:
            if overdue and not self._stuck:
                self._stuck = True
                self._commands.append(Alarm("stuck", "An item stays in the beam. Clear the feeder or the photo-eye."))
        else:
            self._inspect(item, now)
            self._drop(item, now)

    def _inspect(self, item: Item, now: int) -> None:
        if item.routed:
            return
        if item.asked is None and self._routing:  # an item that came during a fault just waits
            item.routing, start = self._routing, max(self._eye.changed_ns + self._settle_ns, now)
            self._late_at = start + self._patience
            self._ask(item, self._routing, start, None)
        elif item.asked and not item.answer and now > self._late_at:
            self._route(item, Verdict.LATE)
        elif item.answer and item.answer.exposure_ns and self._eye.changed_ns > item.answer.exposure_ns[0]:
            self._route(item, Verdict.STALE)  # it has moved since its light was taken

    def _drop(self, item: Item, now: int) -> None:
        """Open the item's valve, wait out its lag, and only then signal the feeder."""
        lane = self._config.lanes[item.valve] if item.valve and not item.routed else None
        if self._drop_at is None:
            if self.next_pulse(now) is None or now < self._free_at:
                return
            self._drop_at = now + (nanoseconds(lane.lag_ms) if lane else 0)
        elif item.valve and item.routed:  # it lost its lane while the valve was opening: let that shut first
            self._drop_at, self._free_at, item.valve = None, now + 2 * self._drop_ns, None
            return
        if item.valve and lane:
            self._pulse(valve_of(item.valve), max(now, self._drop_at) + nanoseconds(lane.pulse_ms))
        if now >= self._drop_at:
            self._signal_feeder(now)  # the one edge here that has a set time, so its lateness is what is recorded
            self._route(item, item.answer.verdict if item.answer else Verdict.LATE, self._drop_at if lane else None)
            self._drop_at, self._dropped = None, True

    def _signal_feeder(self, now: int) -> None:
        self._pulse("feeder", now + self._advance_ns)
        self._advanced_at, self._free_at = now, now + max(self._drop_ns, 2 * self._advance_ns)
