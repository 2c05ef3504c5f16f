"""The console as part of the service, and of its installation."""

import json
import re
import signal
import socket
import stat
import subprocess
import sys
from contextlib import closing
from typing import get_args

import pytest
import tomlkit
from prometheus_client.parser import text_string_to_metric_families

from consoles import fetch
from helpers import eventually
from spectrasort.commissioning import install
from spectrasort.console.metrics import STATES
from spectrasort.console.routes import LANGUAGES, PAGE
from spectrasort.errors import InputError
from spectrasort.files import shipped
from spectrasort.journal.database import reading
from spectrasort.line.config import AlarmName, load_config
from spectrasort.line.messages import Mode
from spectrasort.line.tally import Tally
from spectrasort.spectra.signal import Signal
from spectrasort.verdict import Verdict

PASSWORD = "mulberry-leaves"


@pytest.fixture
def password_file(tmp_path):
    (path := tmp_path / "password").write_text(PASSWORD)
    path.chmod(0o600)
    return path


def test_both_languages_have_words_for_every_code_and_every_key_in_the_page():
    english, chinese = (json.loads((PAGE / f"{name}.json").read_bytes()) for name in LANGUAGES)
    blanks = [{key: set(re.findall(r"\{\w+\}", text)) for key, text in words.items()} for words in (english, chinese)]
    assert blanks[0] == blanks[1]
    alarms = [*get_args(AlarmName), "spectrometer", "interlock", "journal"]
    codes = {"state": STATES, "advice": STATES, "alarm": alarms, "remedy": alarms, "verdict": list(Verdict)}
    codes |= {"mode": get_args(Mode), "signal": [each.value for each in Signal]}
    source = "".join(path.read_text("utf-8") for path in PAGE.iterdir())
    wanted = {f"{kind}.{code}" for kind, names in codes.items() for code in names}
    assert wanted | set(re.findall(r'(?:say\(|data-word=)"([^"]+)"', source)) <= set(english)


def test_metrics_agree_with_the_journal_and_names_stay_text(start):
    odd = 'bin "3"}\\ 回退'
    line = start(fallback={"name": odd})
    line.sorts(20)
    fetch(line.address + "api/begin_lot", {"name": "counters go on"})
    line.sorts(5)
    fetch(line.address + "api/pause", {})

    def agree():
        families = text_string_to_metric_families(fetch(line.address + "metrics").body.decode())
        samples = [sample for family in families for sample in family.samples]
        lanes = {each.labels["lane"]: each.value for each in samples if each.name == "spectrasort_items_total"}
        served = {each.name.removeprefix("spectrasort_valve_late_seconds"): each.value for each in samples}
        with reading(line.config.state) as journal:
            recorded = {odd: 0} | dict(journal.execute("SELECT lane, count(*) FROM items GROUP BY lane").fetchall())
            pulses, late_us = journal.execute("SELECT count(valve_late_us), sum(valve_late_us) FROM items").fetchone()
        return lanes == recorded and (served["_count"], served["_sum"]) == (pulses, pytest.approx(late_us / 1e6, 0.01))

    eventually(agree, pause_s=0.2)


def test_the_timing_margin_is_of_the_time_that_the_belt_leaves():
    # At 450 mm/s a 34 mm item's light ends 2 mm before its tail is in the middle of the beam. Its own middle is then
    # 15 mm on, and 65 mm from the first valve, which is driven 5 ms of lag and half a 10 ms pulse early.
    config = load_config(shipped("device-config") / "simulator.toml")
    assert Tally(config).status()["timing"]["budget_us"] == pytest.approx(1e6 * 65 / 450 - 10_000, abs=1)


def test_changes_are_journalled_and_the_password_is_kept_nowhere(start, password_file):
    line = start(console={"password_file": password_file.name}, referenced=False)
    basic = {"Authorization": "Basic Om11bGJlcnJ5LWxlYXZlcw=="}
    assert fetch(line.address + "api/shadow", {"on": True}, basic).status == 200
    assert fetch(line.address + "api/shadow", {"on": "perhaps"}, basic).status == 400
    line.stop()
    with reading(line.config.state) as journal:
        changes = [detail for (detail,) in journal.execute("SELECT detail FROM events WHERE kind = 'change'")]
    assert changes == ['console at 127.0.0.1: shadow {"on": true}']
    kept = [
        path for path in password_file.parent.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()
    ]
    assert kept == [password_file]


def test_simulate_serves_the_console_until_it_is_interrupted(model_file, table):
    command = [sys.executable, "-m", "spectrasort", "simulate", model_file, table, "--console", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(found[0] for text in process.stderr if (found := re.search(r"http://\S+", text)))
            eventually(lambda: fetch(address + "api/status").json["items"] > 3, pause_s=0.1)
        finally:
            process.send_signal(signal.SIGINT)
        report, _ = process.communicate(timeout=60)
    assert (process.returncode, json.loads(report)["items"] > 3) == (0, True)


def test_a_port_in_use_stops_simulate_with_a_message(cli, model_file, table):
    with closing(socket.create_server(("127.0.0.1", 0))) as taken:
        result = cli("simulate", model_file, table, "--port", taken.getsockname()[1])
    assert (result.status, "Another line or program has it" in " ".join(result.err.split())) == (2, True)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Writes a line's files under a stand-in for /etc, and gives the commands that would follow."""
    monkeypatch.setattr(install, "ETC", tmp_path / "etc")

    def write(name, **console):
        content = tomlkit.parse((shipped("device-config") / "cocoons-indexed.toml").read_text()).unwrap()
        del content["model"]
        content["collecting"] = {"signal": "transmittance", "range_nm": [950, 1550]}
        (path := tmp_path / f"{name}.toml").write_text(tomlkit.dumps(content | {"console": console}))
        steps = install.plan(path, start=True)
        for step in steps:
            if isinstance(step, install.Write):
                step.perform()
        return [str(step) for step in steps if isinstance(step, install.Run)]

    return write


def test_the_installed_password_is_for_the_service_alone(installed, password_file):
    settings = {"address": "0.0.0.0", "password_file": "password"}
    commands = installed("a", **settings)
    console = load_config(install.ETC / "spectrasort/a.toml").console
    assert console.read_password() == PASSWORD
    assert {f"run chown root:spectrasort {console.password_file}", f"run chmod 640 {console.password_file}"} <= {
        *commands
    }
    assert "systemctl start" in installed("a", **settings)[-1]
    password_file.write_text(PASSWORD * 2)
    assert "systemctl restart" in installed("a", **settings)[-1]
    holders = [path for path in install.ETC.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()]
    assert {path: stat.S_IMODE(path.stat().st_mode) for path in holders} == {console.password_file: 0o600}


def test_a_second_line_is_not_installed_on_the_first_ones_port(installed):
    installed("a")
    with pytest.raises(InputError, match='The line "a" has port 8750'):
        installed("b")
    installed("b", port=8751)
    installed("c", enabled=False)
