"""The first process: it starts the other two, tells them when to sort, and keeps the journal."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from queue import SimpleQueue

from spectrasort.devices.gpio import switch_off
from spectrasort.errors import InputError
from spectrasort.journal.writer import Journal
from spectrasort.line import messages as m
from spectrasort.line.alarms import Alarms, ShareWatch
from spectrasort.line.children import Children, Stopped
from spectrasort.line.config import Config
from spectrasort.line.errand import Errand
from spectrasort.line.optics import Optics
from spectrasort.line.references import Referee, References
from spectrasort.line.setups import Sorter, check_config, fit, item_noise, referee_for, scale_of, settle_variant
from spectrasort.line.shelf import Shelf, file_of, keep
from spectrasort.line.state import Flag, claim_state
from spectrasort.line.systemd import notify
from spectrasort.line.tally import Tally
from spectrasort.line.watches import Watches
from spectrasort.spectra.scale import Scale

_TICK_S, _WATCHDOG_S, _DRAIN_S, _QUIET_S = 0.02, 0.5, 5.0, 0.2
_CURED_BY_TEACHING = {"fallback-share", "lane-share", "drift"}

log = logging.getLogger(__name__)


class Supervisor:
    """`run` has its own thread. The operator's methods are called from others, so all state is under `lock`."""

    def __init__(self, config: Config, source: object) -> None:
        self.config, self.source, self.lock = config, source, threading.RLock()
        configured = check_config(config, source)
        self.referee: Referee | None = None
        self.opened: m.Opened | None = None
        self.errand: Errand | None = None
        self.scale: Scale | None = None
        self.latest: bytes | None = None
        """The spectrum of the latest item, on `scale`."""
        self.measurements: SimpleQueue[m.Measured | m.NotMeasured] = SimpleQueue()
        self.tally, self.adapting = Tally(config), False
        self._setup: m.Setup | None = None
        self._routing: m.Routing | None = None
        self._orders: m.Orders | None = None
        self._setups = self._resumed = self._holds = 0
        self._announced, self._fed_at = False, 0.0
        with ExitStack() as resources:
            resources.enter_context(claim_state(config))
            switch_off(config.gpio, config.outputs, patience_s=0.2)
            self.paused, self.shadow = Flag(config.state / "paused"), Flag(config.state / "shadow")
            self.references = References.load(config.state)
            self.shelf, sorter = self._starting_model(configured)
            self.sorter, self.watches = self._prepare(sorter)
            self.optics = resources.enter_context(closing(Optics(config)))
            self.journal = resources.enter_context(closing(Journal(config)))
            self.lot = self.journal.open_lot
            self.alarms = Alarms(config, self.journal.event)
            self.children = Children(config)
            self._resources = resources.pop_all()
        self._record_model()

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

    def state(self) -> tuple[str, str]:
        """In a word or two, and what to do about it."""
        standing = self.alarms.standing
        for name in "spectrometer", *self.config.inputs:
            if name in standing:
                return "fault", f"{name}: {standing[name]}"
        if self.errand:
            return "capturing", "Pass the items now." if self.errand.under_way else "Waiting for the line to empty."
        if self.paused:
            return "paused", f"{self.paused.reason} `spectrasort resume` starts it again."
        if self.optics.warming_s:
            return "warming up", f"The lamp needs {self.optics.warming_s:.0f} s more."
        if self.referee and (lacking := self.referee.lacking(self.references)):
            return "needs references", lacking
        if self.children.vitals.ready and not self.sorter.model:
            return "collecting", "There is no model. Capture items of each class, export them, and train one."
        if self.children.vitals.ready:
            return "sorting", "In shadow: no valve fires." if self.shadow else ""
        return "starting", "Waiting for the spectrometer, and for the belt to carry off what is on it."

    @property
    def in_step(self) -> bool:
        """Whether new items get the present model and references."""
        return bool(self._setup and self._routing and self._routing.setup == self._setup.number)

    def pause(self, why: str) -> None:
        """Stop the feeder until `resume`, even across a restart."""
        with self.lock:
            self.paused.reason = why
            self.journal.event("pause", why)
            self.give_orders()
        self.paused.store()

    def resume(self) -> None:
        with self.lock:
            self.paused.reason, self._resumed = None, self._resumed + 1
            self.alarms.resume()
            self.forget_shares()
        self.paused.store()

    def forget_shares(self) -> None:
        if self.watches:
            self.watches.shares = ShareWatch(self.config)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep the feeder stopped for a while."""
        with self.lock:
            self._holds += 1
            self.give_orders()
        try:
            yield
        finally:
            with self.lock:
                self._holds -= 1

    def use(self, references: References) -> None:
        references.save(self.config.state)
        with self.lock:
            self.references, self._setup = references, None
            if self.watches:
                self.watches.drift.new_references()

    def switch_to(self, shelf: Shelf) -> None:
        """Sort with this shelf's active model from some item on, or raise and change nothing."""
        assert shelf.active
        sorter, watches = self._prepare(fit(self.config, file_of(self.config.state, shelf.active), self.source))
        if opened := self.opened:
            referee_for(self.config, sorter.model, opened).check_lit(self.references)
        shelf.save(self.config.state)
        with self.lock:
            self.shelf, self.sorter, self.watches, self._setup = shelf, sorter, watches, None
            self.scale = self.latest = None
            assert watches
            watches.first_setup = self._setups + 1
            self.alarms.update(m.Alarm("drift", None))
            self._record_model()
            if self.opened:
                self._meet(self.opened)

    def give_orders(self) -> None:
        """References that have just expired still serve the items in flight; the feeder stops."""
        errand, stopping, until = self.errand, set(self.alarms.stopping), None
        mode: m.Mode = "collect" if self._routing and not self._routing.lanes else "shadow" if self.shadow else "sort"
        wanted = not (self.paused or stopping or errand)
        if errand and errand.under_way:
            wanted = errand.feeds and stopping <= _CURED_BY_TEACHING
            mode, until = (mode, (errand.first or 0) + 1) if errand.kind == "step" else (errand.kind, None)
        lacking, warming = self.referee is None or self.referee.lacking(self.references), self.optics.warming_s
        routing = None if warming or (lacking and not self.children.vitals.in_flight) else self._routing
        feed = wanted and not (lacking or warming or self._holds)
        alarm = bool(self.alarms.standing)
        orders = m.Orders(routing and routing._replace(mode=mode), feed, alarm, self._resumed, until)
        if orders != self._orders:
            self.children.send("actuation", orders)
            self._orders = orders

    def _starting_model(self, configured: Sorter) -> tuple[Shelf, Sorter]:
        """The operator's choice holds until the config names another model."""
        state = self.config.state
        shelf = (stored := Shelf.load(state)).starting_with(configured.model)
        try:
            if configured.model:
                configured = replace(configured, path=keep(state, configured.model))
            if shelf != stored:
                shelf.save(state)
        except OSError as error:
            log.warning("The model could not be copied to %s: %s.", state, error.strerror)
        if shelf.active and shelf.active != configured.id:
            try:
                return shelf, fit(self.config, file_of(state, shelf.active), self.source)
            except InputError as error:
                self.paused.reason = f"The active model cannot be used, so the config's stands in. {error}"
                return shelf.activating(configured.id) if configured.id else shelf, configured
        return shelf, configured

    def _prepare(self, sorter: Sorter) -> tuple[Sorter, Watches | None]:
        if sorter.model is None:
            return sorter, None
        variant = settle_variant(self.config, sorter.model)
        return replace(sorter, variant=variant), Watches(self.config, sorter.model, variant)

    def _record_model(self) -> None:
        sorter = self.sorter
        self.journal.event(
            "model", f"{sorter.id} as {sorter.variant}, for {self.shelf.product}" if sorter.id else "none"
        )

    def _step(self) -> None:
        self.children.wait(_TICK_S)
        with self.lock:
            for message in self.children.messages():
                self._hear(message)
            self.alarms.update(m.Alarm("journal", self.journal.trouble))
            self.alarms.fade()
            self._keep_setup()
            self.give_orders()
            stopped_by = None if self.paused else self.alarms.stopping
        if stopped_by:
            self.pause(f"The alarm {stopped_by[0]} stopped the line.")
        self._tell_systemd()

    def _hear(self, message: object) -> None:
        alarms: Iterable[m.Alarm] = ()
        match message:
            case m.Routed():
                self.journal.item(message)
                self.tally.add(message)
                if self.errand:
                    self.errand.add(message)
                alarms = self.watches.routed(message) if self.watches else ()
            case m.Seen():
                self.journal.spectrum(message.item, message.spectrum)
                self.latest = message.spectrum if message.setup == self._setups and self.scale else None
                alarms = self.watches.seen(message) if self.watches else ()
            case m.Alarm():
                alarms = [message]
            case m.Measured() | m.NotMeasured():
                self.measurements.put(message)
            case m.Opened():
                self._routing = None
                self.journal.event("instrument", message.name)
                self._meet(message)
            case Stopped("actuation", next_item):
                self.journal.account_for(next_item, "actuation stopped")
                self._orders = None
                alarms = [m.Alarm(name, None) for name in self.config.inputs]  # the next reports those that hold
            case Stopped():
                self._setup = self._routing = self.opened = self.referee = None
                alarms = [m.Alarm("spectrometer", "Inspection hung or stopped, and is being restarted.")]
        for alarm in alarms:
            self.alarms.update(alarm)

    def _meet(self, opened: m.Opened) -> None:
        self.opened, self._setup, self.referee = opened, None, None
        try:
            self.referee = referee_for(self.config, self.sorter.model, opened)
        except InputError as error:
            self.alarms.update(m.Alarm("spectrometer", str(error)))
        else:
            self.alarms.update(m.Alarm("spectrometer", None))

    def _keep_setup(self) -> None:
        """Inspection loads a new setup first; only then does actuation hand it to items."""
        sorter = self.sorter
        if not (self.referee and self.opened) or self.referee.lacking(self.references):
            return
        if self._setup is None:
            self._setups += 1
            counts, scale = self.referee.counts(self.references), scale_of(self.config, sorter.model, self.opened)
            noise = None
            if sorter.model and (indexed := self.config.indexed) and indexed.give_up_points:
                noise = item_noise(self.config, sorter.model, self.opened, self.referee, self.references)
            self._setup = m.Setup(self._setups, self.opened.name, sorter.path, sorter.variant, *counts, noise)
            self.scale, self.latest = scale, None
            self.journal.setup(self._setup, sorter.id, sorter.lanes, scale, self.references)
            self.children.send("inspection", self._setup)
            self.children.loading_since = time.monotonic_ns()
        elif self.children.vitals.seeing == self._setup.number:
            self._routing, self.children.loading_since = m.Routing(self._setup.number, sorter.lanes), None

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
                state, advice = self.state()
            notify(f"WATCHDOG=1\nSTATUS={state}. {' '.join(advice.split())}")
