"""Taking the dark and the white on the running line."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from queue import Empty

from spectrasort.errors import DeviceError, InputError
from spectrasort.line.desk import Answer, Desk
from spectrasort.line.messages import Alarm, Measure, Measured, NotMeasured
from spectrasort.line.references import Referee


class Referencing(Desk):
    def dark(self) -> Answer:
        line, exposures = self._line, {self._config.spectrometer.exposure_ms, self._config.white_exposure_ms}
        with self._alone() as referee:
            with self._empty_beam(), line.optics.darkness():
                measured = {exposure_ms: self._measure(exposure_ms) for exposure_ms in sorted(exposures)}
            line.use(referee.with_darks(line.references, measured))
        return self._taken("dark", referee)

    def white(self) -> Answer:
        line = self._line
        with self._alone() as referee:
            if line.optics.warming_s:
                raise InputError(f"The lamp is still warming up. Take the white in {line.optics.warming_s:.0f} s.")
            referee.dark_for_white(before := line.references)
            with self._empty_beam():
                measured = self._measure(self._config.white_exposure_ms)
            line.use(referee.with_white(before, measured))
        if (light := referee.light_change(before, line.references)) and light < self._config.alarms.least_light:
            with line.lock:
                line.alarms.update(Alarm("dim", f"The white has {light:.0%} of the last one's light. Check the lamp."))
        return self._taken("white", referee) | {"light": light}

    def _taken(self, kind: str, referee: Referee) -> Answer:
        self._line.journal.event("reference", kind)
        return {"taken": kind, "lacking": referee.lacking(self._line.references)}

    @contextmanager
    def _alone(self) -> Iterator[Referee]:
        with self._alone_at_the_beam():
            referee, trouble = self._line.referee, self._line.alarms.standing.get("spectrometer")
            if trouble or referee is None:
                raise DeviceError(f"The spectrometer is not ready. {trouble or 'Try again in a moment.'}")
            with self._line.held():
                yield referee

    @contextmanager
    def _empty_beam(self) -> Iterator[None]:
        """Wait for the line to empty, and afterwards make sure that nothing came."""
        vitals, tile = self._line.children.vitals, self._config.references.eye_sees_tile
        self._drains()  # a belt that stands still never does, and that is no obstacle
        next_item, empty = vitals.next_item, vitals.beam_empty
        if not (vitals.actuation_pid and (empty or tile)):
            raise InputError("An item is in the beam. Take it out, and take the reference again.")
        yield
        time.sleep(0.02 + self._config.gpio.debounce_ms / 1000)
        if not (vitals.actuation_pid and (vitals.next_item, vitals.beam_empty) == (next_item, empty)):
            raise InputError("An item passed during the reference, which was not kept. Take it again.")

    def _measure(self, exposure_ms: float) -> Measured:
        line, settings, scans = self._line, self._config.spectrometer, self._config.references.scans
        while not line.measurements.empty():  # the answer to a request that timed out
            line.measurements.get()
        with line.lock:
            line.children.send("inspection", Measure(exposure_ms, scans))
        frames = scans + 2 * settings.buffered_frames + 8
        try:
            answer = line.measurements.get(timeout=5 + frames * (exposure_ms + settings.period_ms) / 1000)
        except Empty:
            raise DeviceError("The spectrometer did not answer. `spectrasort status` says why.") from None
        if isinstance(answer, NotMeasured):
            raise InputError(answer.reason)
        return answer
