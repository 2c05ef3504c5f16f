"""Runs at each boot of the test machine: plays the feeder and the integrator, and breaks things."""

import os
import signal
import subprocess
import time
import traceback
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import numpy as np
from kernel_devices import Chip, Gadget, forever

import helpers
from emulators.ocean import NIRQUEST, Ocean
from spectrasort import SpectrasortError, load_model
from spectrasort.devices.gpio import open_pins
from spectrasort.devices.settings import GpioSettings, Input, Pin
from spectrasort.line.control import ask
from spectrasort.simulation.cocoons import simulated_cocoons

EYE, FEEDER, READY, FAULT, SHUTTER, FEMALE, MALE, AIR = range(8)
COMMAND, UNIT, STATE = "/opt/spectrasort/bin/spectrasort", "spectrasort@line", Path("/var/lib/spectrasort/line")
REBOOTED = Path("/opt/test/rebooted")
eventually = partial(helpers.eventually, patience_s=300, pause_s=0.5)


class Machine:
    def __init__(self):
        self.chip, self.ocean = Chip(), Ocean(NIRQUEST, self._light)
        self.chip.pull(EYE, True)
        self.chip.pull(MALE, True)  # the resistor that holds an active-low valve off
        cocoons = simulated_cocoons(200, seed=1, bands=96)
        self._shares = [np.interp(self.ocean.wavelengths, cocoons.wavelengths, row) for row in cocoons.values]
        self._decisions = load_model("v1.model").predict(cocoons)
        self._item, self._since, self._signalled, self._fed = None, 0, False, 0
        self.sorted, self.strays, self.gadget = 0, 0, Gadget(self.ocean)
        self.gadget.plug()
        forever(self._step)

    def valves(self):
        return ["female"] * self.chip.high(FEMALE) + ["male"] * (not self.chip.high(MALE))

    def sorts(self, count):
        wanted = self.sorted + count
        eventually(lambda: self.sorted >= wanted)
        assert not self.strays

    def _step(self):
        time.sleep(0.05)
        before, self._signalled = self._signalled, self.chip.high(FEEDER)
        if self._signalled and not before:
            if self._item is not None and (valves := self.valves()):
                right = valves == [self._decisions[self._item].label]
                self.sorted, self.strays = self.sorted + right, self.strays + (not right)
            self._place(None)
        elif before and not self._signalled and self.chip.high(READY):
            self._place(self._fed % len(self._shares))
            self._fed += 1

    def _place(self, item):
        self._item, self._since = item, time.monotonic_ns()
        self.chip.pull(EYE, item is None)

    def _light(self, start, end):
        """An exposure that began before the item came is flooded, so it cannot pass for the item's."""
        share = 1 if self._item is None or start < self._since else self._shares[self._item]
        lamp = 0 if self.chip.high(SHUTTER) else 3500 * (end - start) / 1e6
        return 1500 + lamp * share + np.random.default_rng().normal(0, 2, NIRQUEST.pixels)


def run(*words, status=0, **options):
    done = subprocess.run(words, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
    assert done.returncode == status, done.stdout
    return done.stdout


def status():
    with suppress(SpectrasortError):
        return ask(STATE, "status", 60)
    return {"state": None, "pids": {}}


def passed(step):
    print(f"{time.monotonic():6.0f} s  {step}")


def gpiod_driver(chip):
    inputs = {"photo_eye": Input(pin=8, active="low"), "encoder": Input(pin=9)}
    chip.pull(8, True), chip.pull(10, True)
    settings = GpioSettings(chip="header", photo_eye=inputs["photo_eye"])
    with closing(open_pins(settings, inputs, {"valve": Pin(pin=10, active="low")})) as pins:
        assert chip.high(10)
        pins.set("valve", True)
        assert not chip.high(10)
        before = time.monotonic_ns()
        chip.pull(8, False), time.sleep(0.5), chip.pull(9, True), chip.pull(9, False), time.sleep(0.5)
        eye, tick = pins.wait((), 1)
        assert (eye.name, eye.active, eye.after_loss, tick.name) == ("photo_eye", True, False, "encoder")
        assert before < eye.time_ns < tick.time_ns - 4e8, "edges carry the kernel's time, not the time of reading"
        for level in [True, False] * 1100:
            chip.pull(9, level)
        assert [edge.after_loss for edge in pins.wait((), 1)] == [True] + [False] * 1023
    passed("gpiod: active-low lines, kernel timestamps and lost edges")


def first_boot(machine):
    gpiod_driver(machine.chip)
    run(COMMAND, "service", "install", "line.toml", "--dry-run")
    assert not Path("/etc/spectrasort").exists()
    run(COMMAND, "service", "install", "line.toml")
    pids = status()["pids"]
    run(COMMAND, "service", "install", "line.toml")
    assert status()["pids"]["supervisor"] == pids["supervisor"]
    assert Path(f"/proc/{pids['actuation']}").owner() == "spectrasort"
    assert status()["realtime"]
    assert "VmLck:\t       0" not in Path(f"/proc/{pids['actuation']}/status").read_text()
    assert Path("/dev/cpu_dma_latency") in map(Path.resolve, Path(f"/proc/{pids['actuation']}/fd").iterdir())
    passed("installed twice; runs unprivileged, in real time, with locked memory")

    eventually(lambda: status()["state"] == "needs references")
    assert "needs references" in run(COMMAND, "status", user="nobody", group="spectrasort")
    assert "closed to you" in run(COMMAND, "status", status=1, user="nobody", group="nogroup")
    run(COMMAND, "reference", "dark")
    run(COMMAND, "reference", "white")
    machine.sorts(10)
    assert (machine.ocean.cooler_on, machine.ocean.setpoint_c) == (True, -5)
    passed("took references and sorted")

    for name, trouble in (
        ("an unplug", lambda on: machine.gadget.plug(not on)),
        ("low air", partial(machine.chip.pull, AIR)),
    ):
        trouble(True)
        eventually(lambda: machine.chip.high(FAULT) and not machine.chip.high(READY) and not machine.valves())
        trouble(False)
        machine.sorts(3)
        passed(f"survived {name}")

    for number in signal.SIGKILL, signal.SIGSTOP:
        for victims in ["actuation"], ["inspection"], ["supervisor"], ["actuation", "inspection", "supervisor"]:
            pids = status()["pids"]
            for name in victims:
                os.kill(pids[name], number)
            eventually(lambda: status()["pids"].get(name, pids[name]) != pids[name])  # noqa: B023
            machine.sorts(3)
            passed(f"survived {number.name} of {' and '.join(victims)}")
    log = run("journalctl", "--unit", UNIT)
    assert "Watchdog timeout" in log
    assert "Traceback" not in log

    run("systemctl", "stop", UNIT)
    assert (machine.valves(), machine.chip.high(READY)) == ([], False)
    print(
        run(
            COMMAND,
            "doctor",
            "/etc/spectrasort/line.toml",
            user="spectrasort",
            group="spectrasort",
            extra_groups=["gpio"],
        )
    )
    passed("stopped, and doctor found no fault")
    REBOOTED.touch()
    run("systemctl", "reboot")


def second_boot(machine):
    machine.sorts(5)
    passed("survived a reboot, with its references")
    print("Every step passed")
    run("systemctl", "poweroff")


try:
    (second_boot if REBOOTED.exists() else first_boot)(Machine())
except Exception:
    traceback.print_exc()
    subprocess.run(["journalctl", "--no-pager", "--lines=60"], env={"SYSTEMD_COLORS": "0"})
    subprocess.run(["systemctl", "poweroff", "--force"])
time.sleep(600)  # the devices stay while the machine goes down
