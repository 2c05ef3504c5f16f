"""`spectrasort run` in a process of its own, on a simulated line that outlives it. Benchmarks use it too."""

import resource
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress

import tomlkit

from helpers import eventually
from spectrasort import load_model
from spectrasort.line.config import Simulation, load_config, valve_of
from spectrasort.line.control import NotRunning, ask
from spectrasort.simulation.assembly import standard_config
from spectrasort.simulation.judge import fates
from spectrasort.simulation.session import assembled


def merged(content, changes):
    return content | {
        key: merged(content[key], value) if isinstance(value, dict) and key in content else value
        for key, value in changes.items()
    }


class RunningLine:
    """`changes` are laid over the standard config."""

    def __init__(self, model_file, spectra, folder, machine="belt", *, simulation=None, launcher=(), **changes):
        self.model, self._resources, self._launcher = load_model(model_file), ExitStack(), launcher
        simulation = Simulation(**{"rate": 15} | (simulation or {}))
        config = standard_config(model_file, self.model.classes, folder / "state", simulation, machine)
        config, self.rig, self.fed = self._resources.enter_context(assembled(config, self.model, spectra))
        content = merged(config.model_dump(mode="json", exclude_none=True), changes)
        content = {key: value for key, value in content.items() if value is not None}
        self.file, self.process = folder / "line.toml", None
        self.file.write_text(tomlkit.dumps(content))
        self.config = load_config(self.file)
        self._pins = {name: self.rig.pin(name) for name in self.config.outputs}
        self._log_file = self._resources.enter_context((folder / "log").open("a+"))

    def start(self):
        if self.process:
            self.process.wait()
        command = [*self._launcher, sys.executable, "-m", "spectrasort", "run", self.file]
        self.process = subprocess.Popen(command, stderr=self._log_file)

        def answers():
            assert self.process.poll() is None, self.log
            with suppress(NotRunning):
                return self.ask("status")

        eventually(answers)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log
        assert "Traceback" not in self.log

    def close(self):
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        self.process.wait(60)
        print(self.log, end="")
        self._resources.close()

    @property
    def log(self):
        self._log_file.seek(0)
        return self._log_file.read()

    def ask(self, command, **arguments):
        return ask(self.config.state, command, 120, **arguments)

    def take_references(self):
        eventually(lambda: self.ask("status")["needs"])
        self.ask("dark")
        self.ask("white")

    def sorts(self, count):
        """Waits until that many more items have been `ok`."""
        wanted = Counter(self.ask("status")["verdicts"])["ok"] + count
        eventually(lambda: Counter(self.ask("status")["verdicts"])["ok"] >= wanted)

    def pin(self, name):
        return self._pins[name]

    def outputs_on(self):
        return [name for name, pin in self._pins.items() if pin.active]

    def valves_on(self):
        return [pin for lane in self.config.lanes if (pin := self.pin(valve_of(lane))).active]

    @contextmanager
    def full_disk(self):
        """No write to a file succeeds in the supervisor, which is the only process that writes any."""
        limits = resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
        try:
            yield
        finally:
            resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, limits)

    def fates(self):
        return fates(self.rig, self.config.state, time.monotonic_ns())

    def strays(self):
        """Items in a valve's bin that their own spectrum does not send there."""
        own = self.model.predict(self.fed)
        return [
            fate
            for fate in self.fates()
            for decision in [own[fate.row]]
            if fate.bin in self.config.lanes and (decision.label, decision.verdict) != (fate.bin, "ok")
        ]
