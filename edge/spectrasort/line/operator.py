"""What an operator can ask of the running line."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from queue import Empty
from typing import Any

from spectrasort.errors import DeviceError, InputError
from spectrasort.line.messages import Alarm, Measure, Measured, NotMeasured
from spectrasort.line.references import Referee
from spectrasort.line.supervisor import Supervisor

_EMPTYING_S, _EMPTY_FOR_S = 5.0, 0.3


class Operator:
    """Each public method is a command of the control socket, and returns what the caller is told."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._line, self._config, self._busy = supervisor, supervisor.config, threading.Lock()

    def status(self) -> dict[str, Any]:
        return self._line.status()

    def pause(self) -> dict[str, Any]:
        self._line.pause()
        return self.status()

    def resume(self) -> dict[str, Any]:
        self._line.resume()
        return self.status()

    def dark(self) -> dict[str, Any]:
        line, exposures = self._line, {self._config.spectrometer.exposure_ms, self._config.white_exposure_ms}
        with self._alone() as referee:
            with self._empty_beam(), line.optics.darkness():
                measured = {exposure_ms: self._measure(exposure_ms) for exposure_ms in sorted(exposures)}
            line.use(referee.with_darks(line.references, measured))
        return self._taken("dark", referee)

    def white(self) -> dict[str, Any]:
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

    def _taken(self, kind: str, referee: Referee) -> dict[str, Any]:
        self._line.journal.event("reference", kind)
        return {"taken": kind, "lacking": referee.lacking(self._line.references)}

    @contextmanager
    def _alone(self) -> Iterator[Referee]:
        if not self._busy.acquire(blocking=False):
            raise InputError("A reference is being taken already. Wait for it.")
        try:
            referee, trouble = self._line.referee, self._line.alarms.standing.get("spectrometer")
            if trouble or referee is None:
                raise DeviceError(f"The spectrometer is not ready. {trouble or 'Try again in a moment.'}")
            with self._line.held():
                yield referee
        finally:
            self._busy.release()

    @contextmanager
    def _empty_beam(self) -> Iterator[None]:
        """Wait for the line to empty, and afterwards make sure that nothing came."""
        vitals, deadline = self._line.children.vitals, time.monotonic() + _EMPTYING_S

        def undisturbed(next_item: int) -> bool:
            return bool(vitals.actuation_pid and vitals.beam_empty and vitals.next_item == next_item)

        while True:
            next_item, empty = vitals.next_item, vitals.beam_empty and not vitals.in_flight
            time.sleep(_EMPTY_FOR_S)
            if empty and undisturbed(next_item):
                break
            if time.monotonic() > deadline:
                raise InputError("An item is in the beam. Take it out, and take the reference again.")
        yield
        time.sleep(0.02 + self._config.gpio.debounce_ms / 1000)
        if not undisturbed(next_item):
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
