import csv
import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from helpers import write_table
from spectrasort import cli as commands
from spectrasort import extras, load_model
from spectrasort.files import atomic_write


def test_help_lists_every_command_without_loading_numpy():
    code = "import sys; from spectrasort.cli import main; sys.argv[1:] = ['--help']; main(); print(list(sys.modules))"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert all(f"  {name} " in printed for name in commands.COMMANDS)
    assert "numpy" not in printed


@pytest.mark.parametrize("name", [name for name, command in commands.COMMANDS.items() if not command.extra])
def test_every_command_of_the_base_install_explains_itself(cli, name):
    result = cli(name, "--help")
    assert (result.status, f"Usage: spectrasort {name}" in result.out) == (0, True)


def test_a_missing_extra_gives_its_install_line(cli, monkeypatch):
    monkeypatch.setitem(extras._EXTRAS, "train", ("a_library_that_is_not_there",))
    result = cli("train", "x.csv", "-o", "x.model")
    assert (result.status, "pip install '.[train]'" in result.err) == (2, True)


def test_predict_and_evaluate_agree(cli, model_file, table, cocoons, tmp_path):
    assert cli("predict", model_file, table, "-o", tmp_path / "out.csv").status == 0
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert (list(rows[0])[:3], [row["label"] for row in rows]) == (
        ["predicted", "probability", "verdict"],
        [*cocoons.labels],
    )
    scores = json.loads(cli("evaluate", model_file, table, "--json").out)
    assert scores["accuracy"]["value"] == pytest.approx(sum(row["predicted"] == row["label"] for row in rows) / 200)


@pytest.mark.parametrize("command", ["predict", "evaluate", "simulate"])
def test_the_wrong_range_is_refused_with_both_ranges(cli, model_file, cocoons, tmp_path, command):
    path = write_table(replace(cocoons, wavelengths=cocoons.wavelengths - 500), tmp_path / "visible.csv")
    (output := tmp_path / "out.csv").write_text("earlier results")
    result = cli(command, model_file, path, *["-o", output] * (command == "predict"))
    assert (result.status, "403–1099 nm" in result.err, "903–1599 nm" in result.err) == (2, True, True)
    assert output.read_text() == "earlier results"


def test_inspect_describes_a_model(cli, model, model_file):
    assert "96 bands, 903–1599 nm" in cli("inspect", model_file).out
    assert json.loads(cli("inspect", model_file, "--json").out)["id"] == model.id


def test_export_writes_plain_files_and_states_a_signal_without_pytorch(cli, model_file, tmp_path):
    path = shutil.copy(model_file, tmp_path / "m.model")
    assert cli("export", path, "--signal", "reflectance", "--to", tmp_path / "plain").status == 0
    assert load_model(path).manifest.signal == "reflectance"
    names = {path.name for path in (tmp_path / "plain").iterdir()}
    assert names == {"m.json", "m.onnx", "m.int8.onnx", "m.tflite", "m.int8.tflite"}


def test_simulate_reports_what_programs_read(cli, model_file, table):
    result = cli("simulate", model_file, table, "--rate", 20, "--items", 40, "--json")
    report = json.loads(result.out)
    assert (result.status, report["items"], report["unrecorded"]) == (0, 40, 0)
    assert report["accuracy"] > 0.9
    assert {"misrouted", "fallback", "items_per_second", "realtime"} <= set(report)
    assert list(report["decision_us"]) == list(report["valve_late_us"]) == ["p50", "p99", "p999", "max"]


def test_a_rate_that_leaves_too_little_light_is_refused(cli, model_file, table):
    result = cli("simulate", model_file, table, "--rate", 5000)
    assert (result.status, "fills the beam for" in result.err) == (2, True)


def test_an_interrupted_write_leaves_the_old_file_and_no_other(tmp_path):
    (path := tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as stream:  # noqa: PT012
        stream.write(b"half")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
