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
from spectrasort.line.exposures import Frame, choose
from spectrasort.line.guard import INSPECTION_PATIENCE, Guard
from spectrasort.line.messages import Inspect, Inspected, Measure, Seen, Setup
from spectrasort.line.reader import Reader
from spectrasort.line.realtime import INSPECTION_PRIORITY, raise_priority
from spectrasort.line.vitals import Vitals
from spectrasort.model.classifier import Classifier
from spectrasort.model.file import load_model
from spectrasort.verdict import Verdict

_KEPT_SETUPS = 4  # items in flight keep the one that they were detected with
_TURN_S = 0.0002  # how long the loader may keep the interpreter from a thread that has a frame or an item


@dataclass(frozen=True)
class _Loaded:
    instrument: str
    classifier: Classifier | Collector
    corrections: Corrections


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
        return _Loaded(instrument.name, classifier, Corrections(instrument, config.spectrometer))

    def _inspect(self, request: Inspect) -> None:
        reader, loaded = self._reader, self._setups.get(request.setup)
        if not (loaded and (instrument := reader.instrument) and instrument.name == loaded.instrument):
            self._answer(Inspected(request.item, Verdict.FAULT))
            return
        reader.wake_on_frame = request.end_ns is None
        if frames := choose(reader.frames.copy(), request.start_ns, request.end_ns, self._config.spectrometer.scans):
            self._judge(request, frames, loaded)
        elif request.end_ns is None:
            self._held = request
        else:
            self._answer(Inspected(request.item, Verdict.STALE))

    def _judge(self, request: Inspect, frames: list[Frame], loaded: _Loaded) -> None:
        classifier, raw = loaded.classifier, [frame.counts for frame in frames]
        decision = classifier.classify(loaded.corrections(raw[0] if len(raw) == 1 else np.mean(raw, axis=0)))
        if any(map(classifier.saturated, raw)):  # averaging and smoothing hide a clipped pixel
            decision = classifier.blind(Verdict.SATURATED)
        self._answer(Inspected(request.item, decision.verdict, decision, (frames[0].start_ns, frames[-1].end_ns)))
        self._supervisor.send(Seen(request.item, request.setup, decision, classifier.spectrum.astype("<f4").tobytes()))

    def _answer(self, answer: Inspected) -> None:
        self._held, self._reader.wake_on_frame = None, False
        self._actuation.send(answer)


def main(config: Config, vitals: Vitals, supervisor: Channel, actuation: Channel) -> None:
    sys.setswitchinterval(_TURN_S)
    Inspection(config, vitals, supervisor, actuation).run()


if __name__ == "__main__":
    run_child(main)
