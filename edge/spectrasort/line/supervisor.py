"""The first process: it starts the other two, tells them when to sort, and keeps the journal."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from queue import SimpleQueue
from typing import Any

from spectrasort.devices.gpio import switch_off
from spectrasort.errors import InputError
from spectrasort.files import write_bytes
from spectrasort.journal.writer import Journal
from spectrasort.line import messages as m
from spectrasort.line.alarms import Alarms, LightWatch, ShareWatch
from spectrasort.line.children import Children, Stopped
from spectrasort.line.config import Config
from spectrasort.line.optics import Optics
from spectrasort.line.references import Referee, References
from spectrasort.line.setups import add_model, fitting_model, referee_for
from spectrasort.line.state import claim_state
from spectrasort.line.systemd import notify

_TICK_S, _WATCHDOG_S, _DRAIN_S, _QUIET_S = 0.02, 0.5, 5.0, 0.2
_RATE_ITEMS = 200

log = logging.getLogger(__name__)


class Supervisor:
    """`run` has its own thread. The operator's methods are called from others, so all state is under `lock`."""

    def __init__(self, config: Config, source: object) -> None:
        self.config, self.lock = config, threading.RLock()
        self.model, self._lanes = fitting_model(config, source)
        with ExitStack() as resources:
            resources.enter_context(claim_state(config))
            switch_off(config.gpio, config.outputs, patience_s=0.2)
            self._model_path, self._variant = add_model(config, self.model)
            self.references = References.load(config.state)
            self.optics = resources.enter_context(closing(Optics(config)))
            self.journal = resources.enter_context(closing(Journal(config)))
            self.alarms = Alarms(config, self.journal.event)
            self._shares, self._light = ShareWatch(config), LightWatch(config, self.model)
            self.children = Children(config)
            self._resources = resources.pop_all()
        self.journal.event("model", f"{self.model.id} as {self._variant}")
        self.referee: Referee | None = None
        self.measurements: SimpleQueue[m.Measured | m.NotMeasured] = SimpleQueue()
        self._opened: m.Opened | None = None
        self._setup: m.Setup | None = None
        self._routing: m.Routing | None = None
        self._orders: m.Orders | None = None
        self._setups = self._resumed = self._holds = 0
        self._pause_file = config.state / "paused"
        self._paused = self._pause_file.read_text() if self._pause_file.exists() else None
        self._by_lane, self._by_verdict, self._times = Counter[str](), Counter[str](), deque[int](maxlen=_RATE_ITEMS)
        self._announced, self._fed_at = False, 0.0

    def __enter__(self) -> "Supervisor":
        return self

    def __exit__(self, *_: object) -> None:
        with self._resources:
            for message in self.children.close():
                self._hear(message)

    def run(self, finished: Callable[[], bool]) -> None:
        """Sort until `finished()`, then stop the feeder and let the items in flight reach their lanes."""
        while not finished():
            self._step()
        notify("STOPPING=1")
        vitals, began = self.children.vitals, time.monotonic()
        with self.held():
            busy_at = began
            while time.monotonic() < min(began + _DRAIN_S, busy_at + _QUIET_S):
                self._step()
                if vitals.valve_on or (vitals.in_flight and self.config.belt):
                    busy_at = time.monotonic()

    def status(self) -> dict[str, Any]:
        with self.lock:
            state, advice = self._state()
            span = (time.monotonic_ns() - self._times[0]) / 1e9 if self._times else 0
            white, darks = self.references.white, self.references.darks
            return {
                "name": self.config.name,
                "state": state,
                "advice": advice,
                "alarms": dict(self.alarms.standing),
                "items": self._by_lane.total(),
                "items_per_second": round((len(self._times) - 1) / span, 2) if span else 0,
                "lanes": {name: self._by_lane[name] for name in [*self.config.lanes, self.config.fallback.name]},
                "verdicts": dict(self._by_verdict),
                "model": self.model.id,
                "variant": self._variant,
                "instrument": self._opened and self._opened.name,
                "dark_age_s": round(darks[0].taken.age_s) if darks else None,
                "white_age_s": white and round(white.taken.age_s),
                "realtime": bool(self.children.vitals.realtime),
                "pids": self.children.pids,
            }

    def pause(self, why: str = "The operator paused the line.") -> None:
        """Stop the feeder until `resume`, even across a restart."""
        with self.lock:
            self._paused = why
            self.journal.event("pause", why)
            self._give_orders()
        with suppress(OSError):
            write_bytes(self._pause_file, why.encode())

    def resume(self) -> None:
        with self.lock:
            self._paused, self._shares, self._resumed = None, ShareWatch(self.config), self._resumed + 1
            self.alarms.resume()
            self.journal.event("resume", "")
            self._pause_file.unlink(missing_ok=True)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep the feeder stopped for a while."""
        with self.lock:
            self._holds += 1
            self._give_orders()
        try:
            yield
        finally:
            with self.lock:
                self._holds -= 1

    def use(self, references: References) -> None:
        references.save(self.config.state)
        with self.lock:
            self.references, self._setup = references, None

    def _step(self) -> None:
        self.children.wait(_TICK_S)
        with self.lock:
            for message in self.children.messages():
                self._hear(message)
            self.alarms.update(m.Alarm("journal", self.journal.trouble))
            self.alarms.fade()
            self._keep_setup()
            self._give_orders()
            stopped_by = None if self._paused else self.alarms.stopping
        if stopped_by:
            self.pause(f"The alarm {stopped_by[0]} stopped the line.")
        self._tell_systemd()

    def _hear(self, message: object) -> None:
        alarms: Iterator[m.Alarm] = iter(())
        match message:
            case m.Routed():
                self.journal.item(message)
                self._by_lane[message.lane] += 1
                self._by_verdict[str(message.verdict)] += 1
                self._times.append(message.detected_ns)
                alarms = self._shares.add(message)
            case m.Seen():
                self.journal.spectrum(message.item, message.spectrum)
                alarms = self._light.add(message)
            case m.Alarm():
                self.alarms.update(message)
            case m.Measured() | m.NotMeasured():
                self.measurements.put(message)
            case m.Opened():
                self._meet(message)
            case Stopped("actuation", next_item):
                self.journal.account_for(next_item, "actuation stopped")
                self._orders = None
                for name in self.config.inputs:  # the next actuation reports the ones that still hold
                    self.alarms.update(m.Alarm(name, None))
            case Stopped():
                self._setup = self._routing = self._opened = self.referee = None
                self.alarms.update(m.Alarm("spectrometer", "Inspection hung or stopped, and is being restarted."))
        for alarm in alarms:
            self.alarms.update(alarm)

    def _meet(self, opened: m.Opened) -> None:
        self._opened, self._setup, self._routing, self.referee = opened, None, None, None
        self.journal.event("instrument", opened.name)
        try:
            self.referee = referee_for(self.config, self.model, opened)
        except InputError as error:
            self.alarms.update(m.Alarm("spectrometer", str(error)))
        else:
            self.alarms.update(m.Alarm("spectrometer", None))

    def _keep_setup(self) -> None:
        """Inspection loads a new setup first; only then does actuation hand it to items."""
        if not (self.referee and self._opened) or self.referee.lacking(self.references):
            return
        if self._setup is None:
            self._setups += 1
            counts = self.referee.counts(self.references)
            self._setup = m.Setup(self._setups, self._opened.name, self._model_path, self._variant, *counts)
            self.journal.setup(self._setup, self.model.id, self._lanes, self.references)
            self.children.send("inspection", self._setup)
            self.children.loading_since = time.monotonic_ns()
        elif self.children.vitals.seeing == self._setup.number:
            self._routing, self.children.loading_since = m.Routing(self._setup.number, self._lanes), None

    def _give_orders(self) -> None:
        """References that have just expired still serve the items in flight; the feeder stops."""
        lacking = self.referee is None or self.referee.lacking(self.references)
        feed = not (lacking or self._paused or self._holds or self.alarms.stopping or self.optics.warming_s)
        routing = None if self.optics.warming_s or (lacking and not self.children.vitals.in_flight) else self._routing
        orders = m.Orders(routing, feed, bool(self.alarms.standing), self._resumed)
        if orders != self._orders:
            self.children.send("actuation", orders)
            self._orders = orders

    def _state(self) -> tuple[str, str]:
        standing = self.alarms.standing
        for name in "spectrometer", *self.config.inputs:
            if name in standing:
                return "fault", f"{name}: {standing[name]}"
        if self._paused:
            return "paused", f"{self._paused} `spectrasort resume` starts it again."
        if self.optics.warming_s:
            return "warming up", f"The lamp needs {self.optics.warming_s:.0f} s more."
        if self.referee and (lacking := self.referee.lacking(self.references)):
            return "needs references", lacking
        if self.children.vitals.ready:
            return "sorting", ""
        return "starting", "Waiting for the spectrometer, and for the belt to carry off what is on it."

    def _tell_systemd(self) -> None:
        """The watchdog is fed from this loop, which replaces a child that makes no progress or else gives up."""
        if not self._announced and self.children.started and self.children.vitals.actuation_pid:
            self._announced = True
            notify("READY=1")
            if not self.children.vitals.realtime:
                log.warning("Running without real-time priority, so valves may be late under load. See LimitRTPRIO.")
        if time.monotonic() - self._fed_at > _WATCHDOG_S:
            self._fed_at = time.monotonic()
            with self.lock:
                state, advice = self._state()
            notify(f"WATCHDOG=1\nSTATUS={state}. {' '.join(advice.split())}")
