"""The three real processes on the simulated line. Only order and outcome are asserted; times are in benchmarks."""

import json
import os
import signal
import socket
import sqlite3
import stat
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from helpers import eventually
from spectrasort import InputError, Spectra
from spectrasort.errors import SpectrasortError
from spectrasort.line.control import NotRunning
from spectrasort.simulation.rig import Conditions

INTERLOCK = {"gpio": {"interlocks": {"air": {"pin": 9}}}}


def held_valve(start):
    """A line whose valves stay on for two seconds, caught with one on."""
    line = start("indexed", lanes={name: {"pulse_ms": 2000} for name in ("female", "male")})
    eventually(line.valves_on)
    return line


def assert_nothing_went_astray(line):
    line.stop()
    assert not line.outputs_on()
    assert not line.strays()


@pytest.mark.parametrize("machine", ["belt", "encoder", "indexed"])
def test_items_land_where_predict_says_and_the_journal_explains_each(start, model, machine):
    line = start(machine)
    line.sorts(15)
    assert_nothing_went_astray(line)
    with closing(sqlite3.connect(line.config.state / "journal.sqlite")) as journal:
        stored = dict(journal.execute("SELECT item, spectrum FROM spectra"))
        assert journal.execute("SELECT DISTINCT model FROM setups").fetchall() == [(model.id,)]
    assert all(fate.record for fate in line.fates())
    for fate in (fate for fate in line.fates() if fate.record["verdict"] == "ok"):
        record, seen = fate.record, np.frombuffer(stored[fate.record["id"]], "<f4")
        np.testing.assert_allclose(seen, line.fed.values[fate.row], rtol=1e-5)
        assert model.predict(Spectra(seen, model.wavelengths))[0].label == record["label"] == record["lane"]
        assert record["valve_late_us"] >= 0
        assert abs(record["time"] - time.time()) < 600


def test_sigterm_to_every_process_as_systemd_sends_it_lets_the_items_in_flight_be_sorted(start):
    line = start()
    line.sorts(5)
    for pid in line.ask("status")["pids"].values():
        os.kill(pid, signal.SIGTERM)
    assert line.process.wait(60) == 0
    assert "restarted" not in line.log
    assert all(fate.record and fate.record["verdict"] != "fault" for fate in line.fates())


def test_a_belt_that_is_already_moving_raises_no_alarm_at_the_start(start):
    line = start("encoder", referenced=False, simulation={"rate": 100})
    eventually(lambda: line.ask("status")["needs"])
    assert "encoder" not in line.ask("status")["alarms"]


def test_the_service_loads_no_training_library(start):
    line = start()
    for name, pid in line.ask("status")["pids"].items():
        loaded = Path(f"/proc/{pid}/maps").read_text()
        assert not [library for library in ("/torch/", "/scipy/", "/sklearn/", "/pandas/") if library in loaded]
        assert ("/numpy/" in loaded) == (name != "actuation")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
@pytest.mark.parametrize("process", ["actuation", "inspection"])
def test_a_dead_or_frozen_child_is_replaced_and_its_pulse_is_cut_short(start, process, number):
    line = held_valve(start)
    (valve,), pid = line.valves_on(), line.ask("status")["pids"][process]
    on = len(valve.changes)
    os.kill(pid, number)
    eventually(lambda: len(valve.changes) > on)
    assert valve.changes[on] - valve.changes[on - 1] < 1.9e9
    eventually(lambda: line.ask("status")["pids"][process] != pid)
    line.sorts(1)


def test_valves_go_off_when_the_supervisor_is_killed_and_references_survive(start):
    line = held_valve(start)
    line.process.kill()
    eventually(lambda: not line.outputs_on())
    line.start()
    line.sorts(1)
    line.stop()
    with closing(sqlite3.connect(line.config.state / "journal.sqlite")) as journal:
        assert journal.execute("SELECT reason FROM gaps").fetchall() == [("the run was cut off",)]


def test_service_off_switches_off_what_three_dead_processes_left_on(start, cli):
    line = held_valve(start)
    pids = line.ask("status")["pids"].values()
    for number in signal.SIGSTOP, signal.SIGKILL:
        for pid in pids:
            os.kill(pid, number)
    line.process.wait()
    assert line.valves_on()
    assert cli("service", "off", line.file).status == 0
    assert not line.outputs_on()


def test_a_frozen_supervisor_stops_the_feeder(start):
    line = start()
    line.process.send_signal(signal.SIGSTOP)
    eventually(lambda: line.pin("fault").active and not line.pin("feeder").active)
    line.process.send_signal(signal.SIGCONT)
    line.sorts(3)
    assert_nothing_went_astray(line)


def test_a_failing_spectrometer_drops_ready_and_the_line_recovers_by_itself(start):
    line = start()
    for trouble in "unplugged", "short", "hung", "repeating":
        line.sorts(2)
        line.rig.conditions = Conditions(spectrometer=trouble)
        eventually(lambda: line.ask("status")["state"] == "fault")
        eventually(lambda: line.pin("fault").active and not (line.pin("ready").active or line.pin("feeder").active))
        with pytest.raises(SpectrasortError, match="not ready"):
            line.ask("dark")
        line.rig.conditions = Conditions()
    line.sorts(2)
    assert "repeated" in line.ask("status")["alarms"]
    assert_nothing_went_astray(line)


def test_an_interlock_stops_the_line_until_it_clears(start):
    line = start(**INTERLOCK)
    line.rig.conditions = Conditions(active_inputs=["interlock air"])
    eventually(lambda: "interlock air" in line.ask("status")["advice"] and not line.pin("feeder").active)
    line.rig.conditions = Conditions()
    line.sorts(2)
    assert not line.ask("status")["alarms"]


def test_a_fallback_share_over_its_limit_stops_the_line_even_across_a_restart(start, cli):
    line = start(alarms={"window": 10, "stop": ["fallback-share"]})
    line.rig.conditions = Conditions(light=0.3)
    eventually(lambda: line.ask("status")["state"] == "paused" and "dim" in line.ask("status")["alarms"])
    assert "fell back" in cli("status", line.file).out
    line.rig.conditions = Conditions()
    line.stop()
    line.start()
    eventually(lambda: line.ask("status")["instrument"])
    assert (line.ask("status")["state"], line.pin("feeder").active) == ("paused", False)
    assert cli("resume", line.file).status == 0
    line.sorts(2)


def test_references_are_taken_by_command_and_bad_ones_are_refused(start, cli):
    line = start(referenced=False)
    eventually(lambda: line.ask("status")["state"] == "needs references")
    assert not line.pin("ready").changes
    assert "needs a dark" in cli("reference", "white", line.file).err
    assert "The white has not been taken" in cli("reference", "dark", line.file).out
    for light, cause in (3, "saturated"), (0.01, "too dim"):
        line.rig.conditions = Conditions(light=light)
        refused = cli("reference", "white", line.file)
        assert (refused.status, cause in refused.err) == (2, True)
    line.rig.conditions = Conditions()
    assert "complete" in cli("reference", "white", line.file).out
    line.sorts(2)
    line.rig.conditions = Conditions(light=0.5)
    assert json.loads(cli("reference", "white", line.file, "--json").out)["light"] == pytest.approx(0.5)
    assert "dim" in line.ask("status")["alarms"]
    line.sorts(2)


def test_no_reference_is_taken_with_an_item_in_the_beam(start):
    line = start("indexed")
    line.sorts(1)
    line.ask("pause")
    with pytest.raises(InputError, match="item"):
        line.ask("white")


def test_a_white_tile_may_block_the_photo_eye_where_the_config_says_so(start):
    line = start("indexed", references={"eye_sees_tile": True})
    line.sorts(1)
    line.ask("pause")
    assert line.ask("white")["light"] < 0.2  # what is held stands in for the tile


def test_nothing_is_fed_while_the_lamp_warms_up(start):
    line = start(referenced=False, references={"warm_up_minutes": 10})
    eventually(lambda: line.ask("status")["instrument"])
    line.ask("dark")
    with pytest.raises(InputError, match="warming up"):
        line.ask("white")
    assert (line.ask("status")["state"], line.pin("feeder").changes) == ("warming up", [])


def test_a_full_disk_raises_an_alarm_while_sorting_goes_on_and_nothing_is_lost(start):
    line = start()
    with line.full_disk():
        eventually(lambda: "journal" in line.ask("status")["alarms"])
        line.sorts(5)
    eventually(lambda: not line.ask("status")["alarms"])
    assert_nothing_went_astray(line)
    assert all(fate.record for fate in line.fates())


def test_the_control_socket_is_private_and_survives_nonsense(start, cli, monkeypatch):
    line = start()
    assert stat.S_IMODE((line.config.state / "control.sock").stat().st_mode) == 0o660
    monkeypatch.chdir(line.config.state)
    for request in b"\xff\n", b'{"command": "_alone"}\n', b"[" * 5000 + b"\n", b'{"command": "capture"}\n':
        with socket.socket(socket.AF_UNIX) as client:
            client.connect("control.sock")
            client.sendall(request)
            assert json.loads(client.recv(1000))["refused"]
    assert "already running" in cli("run", line.file).err
    assert "Stop it first" in cli("doctor", line.file).out
    line.sorts(1)
    line.stop()
    with pytest.raises(NotRunning):
        line.ask("status")


def test_systemd_hears_ready_and_the_watchdog_and_stopping(start, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0spectrasort-test-{os.getpid()}")
        systemd.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@spectrasort-test-{os.getpid()}")
        line = start(referenced=False)
        eventually(lambda: systemd.recv(1000) == b"READY=1")
        eventually(lambda: systemd.recv(1000).startswith(b"WATCHDOG=1\nSTATUS=needs references"))
        line.process.terminate()
        eventually(lambda: systemd.recv(1000) == b"STOPPING=1")


def test_without_permission_for_real_time_it_runs_and_says_so(start):
    without = ["prlimit", "--rtprio=0", *["setpriv", "--bounding-set=-sys_nice"] * (os.geteuid() == 0)]
    line = start(launcher=without)
    line.sorts(1)
    assert line.ask("status")["realtime"] is False
    line.stop()
    assert "without real-time priority" in line.log


def test_doctor_measures_the_noise_that_items_really_have(start, cli, tmp_path):
    line = start(simulation={"shot_noise": True, "light": 0.05})
    eventually(lambda: line.ask("status")["items"] > 15)
    line.stop()
    with closing(sqlite3.connect(line.config.state / "journal.sqlite")) as journal:
        stored = dict(journal.execute("SELECT item, spectrum FROM spectra"))
    judged = [fate for fate in line.fates() if fate.record["id"] in stored]
    errors = [np.frombuffer(stored[fate.record["id"]], "<f4") - line.fed.values[fate.row] for fate in judged]
    result = cli("doctor", line.file, "--noise", tmp_path / "noise.csv", "--json")
    assert {finding["check"]: finding["level"] for finding in json.loads(result.out)}["noise"] == "warn"
    measured = np.loadtxt(tmp_path / "noise.csv", delimiter=",", skiprows=1)
    assert np.std(errors / measured) == pytest.approx(1, abs=0.25)
