"""Inspection's thread that owns the spectrometer: it reads frames without pause, and reopens it after any trouble."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress

import numpy as np

from spectrasort.devices.settings import SpectrometerSettings
from spectrasort.devices.spectrometer import Corrections, Instrument, Spectrometer, find_driver
from spectrasort.errors import DeviceError, InputError, explain
from spectrasort.line.exposures import Frame, Stamper
from spectrasort.line.messages import Alarm, Measure, Measured, NotMeasured, Opened
from spectrasort.line.realtime import READER_PRIORITY, drop_priority, raise_priority
from spectrasort.line.vitals import BEAT_NS, Vitals
from spectrasort.spectra.spectra import Array

_KEPT_FRAMES = 256
_OPENING_NS, _TRIGGER_WAIT_NS, _SLACK_NS = 20_000_000_000, 2_000_000_000, 250_000_000
_REOPEN_S = 0.25
_MOST_REPEATS = 3

clock = time.monotonic_ns


def read_frame(device: Spectrometer) -> Array | None:
    counts = device.read()
    if counts is None:
        return None
    counts, instrument = np.array(counts, float), device.instrument  # a copy: a driver may reuse its buffer
    if counts.shape != instrument.wavelengths.shape:
        raise DeviceError(f"{instrument.name} sent {counts.size} pixels in place of {len(instrument.wavelengths)}.")
    return counts


def measure(
    device: Spectrometer, settings: SpectrometerSettings, request: Measure, tick: Callable[[], None]
) -> Measured:
    """Statistics of fresh frames at another exposure time, which the caller then puts back."""
    device.set_exposure(request.exposure_ms)
    stale, frames = settings.buffered_frames + 2, list[Array]()
    while len(frames) < stale + request.scans:
        tick()
        if (counts := read_frame(device)) is None:
            raise InputError(
                "No trigger came. To take a reference, pulse the spectrometer's trigger or set trigger = 0."
            )
        frames.append(counts)
    corrected = np.array(list(map(Corrections(device.instrument, settings), frames[stale:])))
    return Measured(corrected.mean(axis=0), corrected.std(axis=0, ddof=1), np.max(frames[stale:], axis=0))


class Reader:
    def __init__(
        self, settings: SpectrometerSettings, vitals: Vitals, report: Callable[[object], None], wake: Callable[[], None]
    ) -> None:
        self._settings, self._vitals, self._report, self._wake = settings, vitals, report, wake
        self._driver = find_driver(settings.driver)
        self.frames: deque[Frame] = deque(maxlen=_KEPT_FRAMES + settings.scans)
        """Newest first."""
        self.instrument: Instrument | None = None
        """Set while it delivers frames."""
        self.request: Measure | None = None
        self.wake_on_frame = self.stopping = False
        self._stalled_until = 0
        self._expect(_OPENING_NS)

    def beat(self) -> None:
        """Called by another thread each beat. A long gap shows that the whole process was held up."""
        now = clock()
        if now - self._vitals.inspection_beat > 2 * BEAT_NS:
            self._stalled_until = now
        self._vitals.inspection_beat = now

    def run(self) -> None:
        trouble = None
        while not self.stopping:
            self._expect(_OPENING_NS)
            try:
                with closing(self._driver(self._settings)) as device:
                    try:
                        self._stream(device)
                    finally:
                        trouble = None if self.instrument else trouble
                        self.instrument, self._vitals.seeing = None, 0
                        self._expect(_OPENING_NS)
                        drop_priority()
            except Exception as error:  # a driver may raise anything
                if trouble != (trouble := explain(error)):
                    self._report(Alarm("spectrometer", trouble))
                time.sleep(_REOPEN_S)

    def _stream(self, device: Spectrometer) -> None:
        settings, instrument, vitals = self._settings, device.instrument, self._vitals
        Corrections(instrument, settings)  # refuses what this instrument cannot do
        raise_priority(READER_PRIORITY)
        patience = _TRIGGER_WAIT_NS * bool(settings.trigger) + round(2e6 * settings.period_ms)
        stamper, previous, repeats = Stamper(settings), b"", 0
        self.frames.clear()
        while not self.stopping:
            if self.request:
                self._measure(device, self.request)
                stamper = Stamper(settings)
            self._expect(patience)
            called = clock()
            counts = read_frame(device)
            arrived = clock()
            if counts is not None:
                # A detector's noise never repeats, except where every pixel is clipped.
                content = counts.tobytes()
                repeats = repeats + 1 if content == previous and counts.min() < instrument.full_scale else 0
                previous = content
                stalled = self._stalled_until > called or arrived - vitals.inspection_beat > 2 * BEAT_NS
                start = stamper.earliest_start(called, arrived, stalled or repeats > 0)
                if repeats >= _MOST_REPEATS:
                    self._report(Alarm("repeated", f"{instrument.name} sends the same spectrum again and again."))
                    raise DeviceError(f"{instrument.name} is stuck on one spectrum.")
                if not repeats:
                    self.frames.appendleft(Frame(start, arrived, counts))
            if self.instrument is None and (counts is None or len(self.frames) > settings.buffered_frames + 1):
                self.instrument = instrument
                self._report(Opened(instrument.name, instrument.wavelengths, instrument.full_scale))
                self._wake()
            elif self.wake_on_frame:
                self._wake()

    def _measure(self, device: Spectrometer, request: Measure) -> None:
        longest_ms = max(request.exposure_ms, self._settings.exposure_ms) + self._settings.latency_ms

        def tick() -> None:
            self._expect(_TRIGGER_WAIT_NS + round(2e6 * longest_ms))

        answer: Measured | NotMeasured = NotMeasured("The spectrometer failed during the measurement.")
        try:
            try:
                answer = measure(device, self._settings, request, tick)
            except InputError as error:
                answer = NotMeasured(str(error))
            with suppress(InputError):  # read past the frames that were taken at the other exposure
                measure(device, self._settings, Measure(self._settings.exposure_ms, 2), tick)
        finally:
            self.request = None
            self._report(answer)

    def _expect(self, within_ns: int) -> None:
        self._vitals.frame_due = clock() + within_ns + _SLACK_NS
