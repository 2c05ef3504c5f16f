"""The process that owns the spectrometer and the model. It can hang in USB, so it can be killed alone."""

import gc
import os
import select
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from spectrasort.devices.spectrometer import CLIPPED, Corrections, Instrument
from spectrasort.line.channel import Channel
from spectrasort.line.child import run_child
from spectrasort.line.collector import Collector
from spectrasort.line.config import Config
from spectrasort.line.exposures import Frame, choose, within
from spectrasort.line.guard import INSPECTION_PATIENCE, Guard
from spectrasort.line.messages import Inspect, Inspected, Measure, Seen, Setup
from spectrasort.line.reader import Reader
from spectrasort.line.realtime import INSPECTION_PRIORITY, raise_priority
from spectrasort.line.vitals import Vitals
from spectrasort.model.classifier import Classifier
from spectrasort.model.file import load_model
from spectrasort.model.stopping import EarlyStop
from spectrasort.spectra.spectra import Array
from spectrasort.verdict import Decision, Verdict

_KEPT_SETUPS = 4  # items in flight keep the one that they were detected with
_TURN_S = 0.0002  # how long the loader may keep the interpreter from a thread that has a frame or an item


@dataclass(frozen=True)
class _Loaded:
    instrument: str
    classifier: Classifier | Collector
    corrections: Corrections
    stop: EarlyStop | None


class Inspection:
    def __init__(self, config: Config, vitals: Vitals, supervisor: Channel, actuation: Channel) -> None:
        self._config, self._vitals, self._supervisor, self._actuation = config, vitals, supervisor, actuation
        self._bell = os.eventfd(0, os.EFD_NONBLOCK)
        self._reader = Reader(config.spectrometer, vitals, supervisor.send, lambda: os.eventfd_write(self._bell, 1))
        self._setups: dict[int, _Loaded] = {}
        self._wanted: Setup | None = None
        self._held: Inspect | None = None
        self._load_model = lru_cache(2)(load_model)
        # Loading takes seconds on a Pi, so it is done at ordinary priority while the setup before goes on sorting.
        self._loader = ThreadPoolExecutor(1, "loader")
        self._loading: tuple[int, Future[_Loaded]] | None = None

    def run(self) -> None:
        vitals, reader = self._vitals, self._reader
        guard = Guard(self._config, vitals, INSPECTION_PATIENCE, reader.beat)
        (thread := threading.Thread(target=reader.run, name="reader", daemon=True)).start()
        raise_priority(INSPECTION_PRIORITY)
        descriptors = [self._bell, self._supervisor.fileno(), self._actuation.fileno()]
        try:
            while not self._supervisor.closed:
                if self._bell in select.select(descriptors, [], [], 0.05)[0]:
                    os.eventfd_read(self._bell)
                for request in self._actuation.receive():
                    assert isinstance(request, Inspect)
                    self._inspect(request)
                if self._held:
                    self._inspect(self._held)
                self._obey()
        finally:
            vitals.seeing, reader.stopping = 0, True
        # With the supervisor gone, nobody else would notice if actuation failed to let go of the pins.
        time.sleep(0.05)
        guard.take_pins()
        thread.join(2)

    def _obey(self) -> None:
        for order in self._supervisor.receive():
            if isinstance(order, Measure):
                self._reader.request = order
            elif isinstance(order, Setup):
                self._wanted = order
        self._supervisor.flush()
        if self._loading and self._loading[1].done():
            self._setups[self._loading[0]], self._loading = self._loading[1].result(), None
            for number in sorted(self._setups)[:-_KEPT_SETUPS]:
                del self._setups[number]
            gc.freeze()  # keeps the collector's passes short
        instrument, setup, newest = self._reader.instrument, self._wanted, max(self._setups, default=0)
        if instrument and setup and setup.instrument == instrument.name and setup.number > newest and not self._loading:
            self._loading = setup.number, self._loader.submit(self._load, setup, instrument)
            self._loading[1].add_done_callback(lambda _: os.eventfd_write(self._bell, 1))
        usable = instrument and newest and self._setups[newest].instrument == instrument.name
        self._vitals.seeing = newest if usable else 0

    def _load(self, setup: Setup, instrument: Instrument) -> _Loaded:
        config, full_scale = self._config, CLIPPED * instrument.full_scale
        classifier: Classifier | Collector
        if setup.model:
            classifier = Classifier(
                self._load_model(setup.model),
                instrument.wavelengths,
                dark=setup.dark,
                white=setup.white,
                full_scale=full_scale,
                variant=setup.variant,
                providers=config.inference.providers,
            )
        else:
            classifier = Collector(config, instrument.wavelengths, setup.dark, setup.white, full_scale)
        classifier.classify(np.ones(len(instrument.wavelengths)))  # a runtime's first call is slow
        stop, scans = None, config.spectrometer.scans
        if setup.model and setup.noise is not None and config.indexed and scans > 1:
            model, give_up = self._load_model(setup.model), config.indexed.give_up_points / 100
            engine = model.engine(setup.variant, config.inference.providers)
            stop = EarlyStop(model, engine, setup.noise * np.sqrt(scans), scans, give_up)
        return _Loaded(instrument.name, classifier, Corrections(instrument, config.spectrometer), stop)

    def _inspect(self, request: Inspect) -> None:
        reader, loaded = self._reader, self._setups.get(request.setup)
        if not (loaded and (instrument := reader.instrument) and instrument.name == loaded.instrument):
            self._answer(Inspected(request.item, Verdict.FAULT))
            return
        reader.wake_on_frame = request.end_ns is None
        recent, scans = reader.frames.copy(), self._config.spectrometer.scans
        if frames := choose(recent, request.start_ns, request.end_ns, scans):
            decision = loaded.classifier.classify(_mean(frames, loaded))
            if _clipped(frames, loaded):
                decision = loaded.classifier.blind(Verdict.SATURATED)
            self._decided(request, frames, loaded, decision, None)
        elif request.end_ns is None:
            self._held = request
            if loaded.stop and request.may_stop:
                self._try_early(request, within(recent, request.start_ns, None), loaded, loaded.stop)
        else:
            self._answer(Inspected(request.item, Verdict.STALE))

    def _try_early(self, request: Inspect, frames: list[Frame], loaded: _Loaded, stop: EarlyStop) -> None:
        assert isinstance(loaded.classifier, Classifier)
        if frames and not _clipped(frames, loaded):
            decision = loaded.classifier.classify_early(_mean(frames, loaded), len(frames), stop)
            if decision:
                self._decided(request, frames, loaded, decision, len(frames))

    def _decided(
        self, request: Inspect, frames: list[Frame], loaded: _Loaded, decision: Decision, stopped_at: int | None
    ) -> None:
        light = frames[0].start_ns, frames[-1].end_ns
        self._answer(Inspected(request.item, decision.verdict, decision, light, stopped_at))
        spectrum = loaded.classifier.spectrum.astype("<f4").tobytes()
        self._supervisor.send(Seen(request.item, request.setup, decision, spectrum))

    def _answer(self, answer: Inspected) -> None:
        self._held, self._reader.wake_on_frame = None, False
        self._actuation.send(answer)


def _mean(frames: list[Frame], loaded: _Loaded) -> Array:
    counts = frames[0].counts if len(frames) == 1 else np.mean([frame.counts for frame in frames], axis=0)
    return loaded.corrections(counts)


def _clipped(frames: list[Frame], loaded: _Loaded) -> bool:
    """Averaging and smoothing would hide a clipped pixel."""
    return any(loaded.classifier.saturated(frame.counts) for frame in frames)


def main(config: Config, vitals: Vitals, supervisor: Channel, actuation: Channel) -> None:
    sys.setswitchinterval(_TURN_S)
    Inspection(config, vitals, supervisor, actuation).run()


if __name__ == "__main__":
    run_child(main)
