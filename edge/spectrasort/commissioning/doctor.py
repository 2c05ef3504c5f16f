"""Checking a line that is not running. Every finding that is not `ok` names its fix."""

import os
import resource
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from spectrasort.commissioning import light
from spectrasort.devices.gpio import ENCODER, PHOTO_EYE, Pins, open_pins
from spectrasort.devices.spectrometer import Corrections, Spectrometer, find_driver
from spectrasort.errors import InputError, explain
from spectrasort.line.budget import check_timing
from spectrasort.line.config import Config
from spectrasort.line.exposures import time_needed_ms
from spectrasort.line.messages import Opened
from spectrasort.line.realtime import ACTUATION_PRIORITY, drop_priority, raise_priority
from spectrasort.line.references import Referee, References
from spectrasort.line.setups import fit, item_noise, referee_for
from spectrasort.line.shelf import Shelf, file_of
from spectrasort.line.state import AlreadyRunning, claim_state
from spectrasort.model.file import Model
from spectrasort.spectra.spectra import Array

_LOCKED_BYTES = 64 << 20
_LEAST_FREE_BYTES = 100 << 20
_NOISIER = 1.5
_COOLER_TOLERANCE_C = 1.0

Level = Literal["ok", "warn", "fail"]
_Outcome = tuple[Level, str]


class Finding(NamedTuple):
    check: str
    level: Level
    text: str


class Doctor:
    """What a check opens stays open, for later checks and for the trials."""

    def __init__(self, config: Config, source: object, resources: ExitStack) -> None:
        self.config, self._source, self._resources, self._idle = config, source, resources, False
        self.model: Model | None = None
        self._collects = False
        self.pins: Pins | None = None
        self.device: Spectrometer | None = None
        self.referee: Referee | None = None
        self._references: References | None = None
        self.noise: Array | None = None
        """Of a typical item, in the model's signal and on its grid."""

    def examine(self) -> Iterator[Finding]:
        """A check that builds on one that failed is left out."""
        checks: dict[str, Callable[[], _Outcome | None]] = {
            "timing": self._timing,
            "model": self._model,
            "real time": self._real_time,
            "state folder": self._state,
            "pins": self._pins,
            "spectrometer": self._spectrometer,
            "frames": self._frames,
            "cooler": self._cooler,
            "range": self._range,
            "decision": self._decision,
            "references": self._stored_references,
            "noise": self._noise,
        }
        for name, check in checks.items():
            try:
                if outcome := check():
                    yield Finding(name, *outcome)
            except Exception as error:  # a driver may raise anything
                yield Finding(name, "fail", explain(error))

    def _timing(self) -> _Outcome:
        check_timing(self.config, self._source)
        needed = f"An item needs up to {time_needed_ms(self.config.spectrometer):.0f} ms in the beam"
        return "ok", needed + (", and the belt gives it that and each valve its time." if self.config.belt else ".")

    def _model(self) -> _Outcome:
        """The one that the service would start with."""
        config = self.config
        sorter = fit(config, config.model, self._source)
        with suppress(PermissionError):
            if (active := Shelf.load(config.state).starting_with(sorter.model).active) and active != sorter.id:
                sorter = fit(config, file_of(config.state, active), self._source)
        self.model, self._collects = sorter.model, sorter.model is None
        if self._collects:
            return "ok", "There is none, so the line will collect spectra."
        return "ok", f"{sorter.id}: " + ", ".join(f"{name} goes to {lane}" for name, lane in sorter.lanes.items()) + "."

    def _real_time(self) -> _Outcome:
        with ThreadPoolExecutor(1) as thread:
            granted = thread.submit(raise_priority, ACTUATION_PRIORITY).result()
        limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
        if granted and (not os.geteuid() or not 0 <= limit < _LOCKED_BYTES):
            return "ok", "SCHED_FIFO and locked memory are permitted."
        return "warn", (
            f"This user may not {'lock memory' if granted else 'use SCHED_FIFO'}, so valves may be late under load. "
            "`spectrasort service install` grants the service both."
        )

    def _state(self) -> _Outcome:
        """Holding the folder keeps the service from starting while the devices are ours."""
        state = self.config.state
        try:
            self._resources.enter_context(claim_state(self.config))
        except AlreadyRunning:
            stop = f"sudo systemctl stop spectrasort@{self.config.name}"
            return "fail", f"The line is running, so its devices cannot be checked. Stop it first: `{stop}`."
        except InputError as error:
            self._idle = not os.path.lexists(state) and os.access(next(filter(os.path.lexists, state.parents)), os.X_OK)
            return "fail", f"{error} Or run this with sudo."
        self._idle, disk = True, os.statvfs(state)
        if (free := disk.f_bavail * disk.f_frsize) < _LEAST_FREE_BYTES:
            return "fail", f"{state} has {free >> 20} MiB free, too little for the journal. Free some space."
        return "ok", f"{state} has {free / 2**30:.1f} GiB free."

    def _pins(self) -> _Outcome | None:
        if not self._idle:
            return None
        config = self.config
        pins = open_pins(config.gpio, config.inputs, config.outputs | config.optics)
        self.pins = self._resources.enter_context(closing(pins))
        if config.gpio.lamp:
            pins.set("lamp", True)
        active = [name for name in config.inputs if name != ENCODER and pins.level(name)]
        if interlocks := [name for name in active if name != PHOTO_EYE]:
            return (
                "fail",
                f"{' and '.join(interlocks)} is active. Clear its cause, or else flip its `active`.",
            )
        if active:
            return "warn", "The photo-eye sees an item. If there is none, align it or flip gpio.photo_eye.active."
        return "ok", f"{len(config.inputs) + len(config.outputs | config.optics)} are claimed, and every input is idle."

    def _spectrometer(self) -> _Outcome | None:
        if not self._idle:
            return None
        settings = self.config.spectrometer
        # With a trigger it would give no frame until an item came.
        device = self._resources.enter_context(
            closing(find_driver(settings.driver)(settings.model_copy(update={"trigger": 0})))
        )
        Corrections(instrument := device.instrument, settings)
        self.device, axis = device, instrument.wavelengths
        return "ok", f"{instrument.name}, {len(axis)} pixels from {axis.min():.0f} to {axis.max():.0f} nm."

    def _frames(self) -> _Outcome | None:
        """The config's latency and buffer depth are what keep one item's light from being given to the next."""
        if not self.device:
            return None
        settings = self.config.spectrometer
        with _undisturbed():
            latency_ms, buffered = light.time_frames(self.device, settings)
        if buffered is not None and buffered > settings.buffered_frames:
            return "fail", f"It holds {buffered} old frames. Set spectrometer.buffered_frames to at least that."
        if latency_ms > settings.latency_ms:
            return "fail", f"Frames take {latency_ms:.1f} ms more than their exposure. Raise spectrometer.latency_ms."
        held = "" if buffered is None else f", and up to {buffered} wait in it"
        return "ok", f"Frames take {latency_ms:.1f} ms more than their exposure{held}."

    def _cooler(self) -> _Outcome | None:
        wanted, read = self.config.spectrometer.cooler_c, getattr(self.device, "temperature_c", None)
        if wanted is None or read is None:
            return None
        if abs((found := read()) - wanted) > _COOLER_TOLERANCE_C:
            return "warn", f"It is at {found:g} °C, not {wanted:g}. Give it a few minutes, then check its power supply."
        return "ok", f"It is at {found:g} °C."

    def _range(self) -> _Outcome | None:
        if not ((self.model or self._collects) and self.device):
            return None
        self.referee = referee_for(self.config, self.model, _opened(self.device))
        return "ok", f"The instrument covers it, with {len(self.referee.used)} pixels."

    def _decision(self) -> _Outcome | None:
        if not self.model:
            return None
        inference, times_ms = self.config.inference, []
        variant = inference.variant or self.model.fastest_variant(inference.providers)
        engine = self.model.engine(variant, inference.providers)
        with _undisturbed():
            for engine.spectrum[:] in self.model.arrays("spectra")["values"][:50]:
                time.sleep(0.002)
                started = time.perf_counter()
                engine.run()
                times_ms.append(1000 * (time.perf_counter() - started))
        took = f"{variant} takes {(slow := np.quantile(times_ms, 0.9)):.2f} ms of the {inference.budget_ms:g} allowed"
        if slow > inference.budget_ms / 2:
            return "fail", f"{took}, which leaves no margin. Raise inference.budget_ms, or train a smaller model."
        return "ok", f"{took}."

    def _stored_references(self) -> _Outcome | None:
        if not self.referee:
            return None
        references = References.load(self.config.state)
        if lacking := self.referee.lacking(references):
            if self.config.simulation:
                return "ok", "A simulated line takes its own at each start."
            return "fail", f"{lacking} The service must be running for that."
        self._references = references
        return "ok", "They are complete, and belong to this instrument and exposure."

    def _noise(self) -> _Outcome | None:
        if not (self._references and self.referee and self.model and self.device):
            return None
        self.noise = item_noise(self.config, self.model, _opened(self.device), self.referee, self._references)
        if self.noise is None:
            return "warn", "It is measured from the white. Take one with `spectrasort reference white`."
        ours, theirs = float(np.median(self.noise)), self.model.manifest.exposure.noise
        compared = f"{ours:.2g} on the line, and {theirs:.2g} in the training spectra."
        if ours > _NOISIER * theirs:
            return "warn", (
                f"{compared} Items will be doubted or unknown. Average more scans, or write the noise with "
                "`doctor --noise noise.csv` and train again with `--noise noise.csv`."
            )
        return "ok", compared

    def write_noise(self, path: Path) -> None:
        if self.noise is None or self.model is None:
            raise InputError("The noise could not be measured. Mend what is reported above.")
        light.write_noise(path, self.model, self.noise)


def _opened(device: Spectrometer) -> Opened:
    return Opened(device.instrument.name, device.instrument.wavelengths, device.instrument.full_scale)


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Time things at the priority that the service will have."""
    raise_priority(ACTUATION_PRIORITY)
    try:
        yield
    finally:
        drop_priority()
