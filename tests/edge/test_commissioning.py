import json
import re
import shutil
import subprocess
import sys

import pytest
import tomlkit

from running import merged
from spectrasort import InputError
from spectrasort.commissioning import install
from spectrasort.commissioning.wiring import pulse_valves, watch_inputs
from spectrasort.devices.gpio import open_pins
from spectrasort.files import shipped
from spectrasort.line.config import load_config
from spectrasort.simulation.session import assembled


@pytest.fixture
def example(tmp_path, model_file):
    def copied(name, **changes):
        content = tomlkit.parse((shipped("device-config") / f"{name}.toml").read_text()).unwrap()
        shutil.copy(model_file, tmp_path / content["model"])
        (path := tmp_path / f"{name}.toml").write_text(tomlkit.dumps(merged(content, changes)))
        return path

    return copied


@pytest.fixture
def etc(tmp_path, monkeypatch):
    monkeypatch.setattr(install, "ETC", tmp_path / "etc")
    return install.ETC


def write_files(config_file):
    """Carries out a plan's writes, and returns its commands."""
    steps = install.plan(config_file, start=True)
    for step in steps:
        if isinstance(step, install.Write):
            step.perform()
    return [str(step) for step in steps if isinstance(step, install.Run)]


def findings(cli, *words):
    result = cli("doctor", *words, "--json")
    return result.status, {each["check"]: (each["level"], each["text"]) for each in json.loads(result.out)}


def test_a_dry_run_changes_nothing(cli, example, etc):
    result = cli("service", "install", example("cocoons-indexed"), "--dry-run")
    assert (result.status, etc.exists()) == (0, False)
    assert "Would run systemctl enable spectrasort@cocoons-indexed.service" in result.out


def test_installing_again_restarts_only_after_a_change_and_keeps_the_old_config(example, etc, model_file):
    assert "systemctl restart" in write_files(example("cocoons-indexed"))[-1]
    assert "systemctl start" in write_files(example("cocoons-indexed"))[-1]
    assert "systemctl restart" in write_files(example("cocoons-indexed", spectrometer={"scans": 2}))[-1]
    installed = load_config(etc / "spectrasort/cocoons-indexed.toml")
    assert (installed.model.parent, installed.model.read_bytes()) == (etc / "spectrasort", model_file.read_bytes())
    assert installed.spectrometer.scans == 2
    assert "scans = 4" in (etc / "spectrasort/cocoons-indexed.toml.previous").read_text()


@pytest.mark.parametrize("driver", ["seabreeze", "ocean-serial"])
def test_systemd_accepts_the_installed_unit(example, etc, driver):
    write_files(example("cocoons-indexed", spectrometer={"driver": driver}))
    unit = etc / "systemd/system/spectrasort@cocoons-indexed.service"
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")
    assert ("dialout" in unit.with_suffix(".service.d").joinpath("line.conf").read_text()) == (driver == "ocean-serial")


def test_what_the_service_could_not_reach_or_should_not_own_is_refused(example, monkeypatch):
    with pytest.raises(InputError, match="may not use /home/pi/state"):
        install.plan(example("cocoons-indexed", state_dir="/home/pi/state"), start=True)
    with pytest.raises(InputError, match="already holds other files"):
        install.plan(example("cocoons-indexed", state_dir="/usr"), start=True)
    monkeypatch.setattr(sys, "executable", "/home/pi/.venv/bin/python")
    assert "may not read /home/pi" in install.obstacle()


def test_doctor_passes_the_simulator(cli, example):
    status, found = findings(
        cli,
        example(
            "simulator",
            spectrometer={"latency_ms": 15, "exposure_ms": 25},
            belt={"speed_mm_s": 200},
            simulation={"rate": 2},
        ),
    )
    assert status == 0, found
    assert {"timing", "model", "pins", "spectrometer", "frames", "range", "decision"} <= set(found)


def test_doctor_goes_on_after_a_failure_and_names_each_fix(cli, example):
    changes = {"belt": {"speed_mm_s": 900}, "gpio": {"chip": "absent"}, "spectrometer": {"driver": "oto"}}
    status, found = findings(cli, example("eggs-belt", state_dir="state", **changes))
    fixes = {
        "timing": "Slow the belt",
        "model": "classes are",
        "pins": "Set gpio.chip",
        "spectrometer": "only seabreeze",
    }
    assert status == 1
    assert {check: fix for check, fix in fixes.items() if found[check][0] == "fail" and fix in found[check][1]} == fixes


def test_the_trials_pulse_each_valve_and_measure_each_item(example, model, cocoons):
    with assembled(load_config(example("simulator")), model, cocoons) as (config, rig, _):
        pins = open_pins(config.gpio, config.inputs, config.outputs)
        list(pulse_valves(config, pins))
        assert [len(rig.pin(f"valve {name}").changes) for name in config.lanes] == [6, 6]
        pins.set("feeder", True)
        assert set(re.findall(r"which is (\S+) mm", " ".join(watch_inputs(config, pins, 1)))) == {"31.0"}


def test_the_manuals_example_plugs_an_instrument_in(cli, example, tmp_path, monkeypatch, request):
    page = (request.config.rootpath / "docs" / "spectrometers.md").read_text()
    (tmp_path / "acme_driver.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    (tmp_path / "acme_sdk.py").write_text(
        "import time\n"
        "class Device:\n"
        "    serial = 7\n"
        "    def __init__(self, port): pass\n"
        "    def wavelengths(self): return range(900, 1700)\n"
        "    def set_integration_us(self, us): self.us = us\n"
        "    def acquire(self): return time.sleep(self.us / 1e6) or [1000] * 800\n"
        "    def close(self): pass\n"
    )
    (info := tmp_path / "acme_driver-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme-driver\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[spectrasort.spectrometers]\nacme = acme_driver:Acme\n")
    monkeypatch.syspath_prepend(tmp_path)
    spectrometer = {"driver": "acme", "exposure_ms": 5, "options": {"port": "usb0"}}
    found = findings(cli, example("cocoons-indexed", state_dir="state", spectrometer=spectrometer))[1]
    assert found["spectrometer"] == ("ok", "Acme 7, 800 pixels from 900 to 1699 nm.")
    assert "reference dark" in found["references"][1]
