"""The thread, in the supervisor and in inspection alike, that takes the pins if actuation stops beating."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

from spectrasort.devices.gpio import DRIVERS, switch_off
from spectrasort.errors import DeviceError
from spectrasort.line.config import Config
from spectrasort.line.realtime import GUARD_PRIORITY, raise_priority
from spectrasort.line.vitals import BEAT_NS, Vitals

# In beats missed. Counting our own checks, not time, means that a pause of the whole machine kills nobody.
SUPERVISOR_PATIENCE, INSPECTION_PATIENCE = 4, 6
_PATIENCE_WITH_VALVES_OFF = 25

log = logging.getLogger(__name__)


class Guard:
    def __init__(
        self, config: Config, vitals: Vitals, patience: int, on_beat: Callable[[], None] = lambda: None
    ) -> None:
        self._config, self._vitals, self._patience, self._on_beat = config, vitals, patience, on_beat
        self._lock, self._stopped = threading.Lock(), False
        import_module(DRIVERS[config.gpio.driver].module)  # now, so that taking over does not wait for the disk
        threading.Thread(target=self._watch, name="guard", daemon=True).start()

    def stop(self) -> None:
        self._stopped = True

    def take_pins(self) -> None:
        """Returns once actuation is dead and its pins are inactive."""
        with self._lock:
            if pid := self._vitals.actuation_pid:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                try:
                    switch_off(self._config.gpio, self._config.outputs)
                except DeviceError as error:
                    log.critical("The valves could not be switched off: %s", error)
                self._vitals.actuation_pid = self._vitals.ready = self._vitals.valve_on = 0

    def _watch(self) -> None:
        raise_priority(GUARD_PRIORITY)
        vitals, beat, missed = self._vitals, 0, 0
        while not self._stopped:
            self._on_beat()
            time.sleep(BEAT_NS / 1e9)
            missed = missed + 1 if vitals.actuation_pid and vitals.actuation_beat == beat else 0
            beat = vitals.actuation_beat
            if missed >= self._patience + (0 if vitals.valve_on else _PATIENCE_WITH_VALVES_OFF):
                self.take_pins()
                log.error("Actuation stopped answering. It was killed, and its pins were switched off.")
