"""Capturing, the model shelf, drift and adapting, on the running line."""

import json
from collections import Counter

import numpy as np
import pytest

from helpers import eventually
from spectrasort import Decision, InputError, Verdict, read_spectra
from spectrasort.line.drift import DriftWatch
from spectrasort.line.shelf import Shelf
from spectrasort.simulation.rig import Conditions

COLLECTING = {"model": None, "collecting": {"signal": "transmittance", "range_nm": [950, 1500]}}


@pytest.fixture
def opposite(model, tmp_path):
    """A model that calls every female male, and every male female."""
    weights = model.arrays("weights")
    swapped = model.with_slots({name: weights[name][::-1] for name in ("head.layers.2.weight", "head.layers.2.bias")})
    swapped.save(path := tmp_path / "opposite.model")
    return swapped.id, path


def journalled(cli, line, *words):
    result = cli("journal", *words, line.file, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


@pytest.mark.parametrize("machine", ["belt", "indexed"])
def test_a_capture_labels_only_its_own_items_and_ejects_none(start, cli, tmp_path, machine):
    line = start(machine)
    line.sorts(3)
    for label in "Female", "male":
        assert cli("capture", line.file, "--label", label, "--count", 4).status == 0
    assert (line.ask("status")["state"], line.ask("captured")["counts"]) == ("paused", {"female": 4, "male": 4})
    assert cli("journal", "export", line.file, "--spectra", "-o", tmp_path / "few.csv").status == 0
    few, fates = read_spectra(tmp_path / "few.csv"), {fate.record["id"]: fate for fate in line.fates() if fate.record}
    captured = [fates[int(item)] for item in few.groups]
    assert [(line.fed.labels[fate.row], fate.bin) for fate in captured] == [(name, "fallback") for name in few.labels]
    np.testing.assert_allclose(few.values, line.fed.values[[fate.row for fate in captured]], rtol=1e-5)
    assert "not one of the model's classes" in cli("capture", line.file, "--label", "queen").err
    assert "Forgot 8" in cli("capture", line.file, "--forget").out


def test_a_capture_that_gets_no_item_gives_up_and_says_so(start, cli):
    line = start()
    result = cli("capture", line.file, "--label", "male", "--by-hand", "--timeout", 0.3)
    assert (result.status, "Captured 0 of 5" in result.out) == (1, True)


def test_with_no_model_the_line_collects_a_table_and_then_takes_a_model(start, cli, model_file, tmp_path):
    line = start(**COLLECTING)
    eventually(lambda: line.ask("status")["state"] == "collecting")
    line.ask("capture", label="male", count=3)
    cli("journal", "export", line.file, "--spectra", "-o", tmp_path / "table.csv")
    table, inside = read_spectra(tmp_path / "table.csv"), np.abs(line.fed.wavelengths - 1225) < 275
    assert (table.labels.tolist(), table.signal) == (["male"] * 3, "transmittance")
    np.testing.assert_array_equal(table.wavelengths, line.fed.wavelengths[inside])
    males = line.fed.values[line.fed.labels == "male"][:, inside]
    assert all(np.isclose(row, males, rtol=1e-5).all(axis=1).any() for row in table.values)
    assert not any(line.pin(f"valve {name}").changes for name in line.config.lanes)
    assert cli("model", "add", model_file, line.file, "--activate").status == 0
    line.ask("resume")
    line.sorts(2)


def test_a_swap_needs_no_stop_and_each_item_keeps_the_model_that_it_met(start, cli, model, opposite):
    line = start()
    line.sorts(3)
    feeder = list(line.pin("feeder").changes)
    assert cli("model", "add", opposite[1], line.file, "--product", "Other").status == 0
    assert line.ask("status")["model"] == model.id
    assert opposite[0] in cli("model", "activate", "other", line.file).out
    line.sorts(8)
    assert model.id in cli("model", "rollback", line.file).out
    line.sorts(8)
    assert line.pin("feeder").changes == feeder
    line.stop()
    own = model.predict(line.fed)
    sorted_items = [fate for fate in line.fates() if fate.record["verdict"] == "ok"]
    models = [journalled(cli, line, "show", fate.record["id"])["model"] for fate in sorted_items]
    assert [fate.bin == own[fate.row].label for fate in sorted_items] == [each == model.id for each in models]
    assert Counter(models)[opposite[0]] >= 3


def test_the_choice_survives_a_kill_and_a_model_that_does_not_fit_is_refused(start, cli, model, opposite, tmp_path):
    line = start()
    cli("model", "add", opposite[1], line.file, "--activate")
    misfits = {
        "classes are female, queen": model.with_manifest(classes=("female", "queen")),
        "needs 1903–2599 nm": model.with_manifest(grid=tuple(model.wavelengths + 1000)),
    }
    for cause, misfit in misfits.items():
        misfit.save(tmp_path / "misfit.model")
        assert cause in cli("model", "add", tmp_path / "misfit.model", line.file).err
    line.process.kill()
    line.start()
    assert line.ask("status")["model"] == opposite[0]
    listed = cli("model", "list", line.file).out.splitlines()
    assert (len(listed), [opposite[0] in row for row in listed if "sorting" in row]) == (3, [True])
    line.ask("rollback")
    with pytest.raises(InputError, match="none to go back to"):
        line.ask("rollback")


def test_a_changed_instrument_raises_the_drift_alarm_and_five_items_a_class_cure_it(start, cli):
    line = start(alarms={"window": 20}, simulation={"rate": 30})
    line.sorts(5)
    assert "No item has been labelled" in cli("model", "adapt", line.file).err
    line.rig.conditions = Conditions(shift_nm=12)
    eventually(lambda: line.ask("drift")["advice"] == "references")
    line.ask("white")
    eventually(lambda: "adapt" in line.ask("status")["alarms"]["drift"])
    for label in "female", "male":
        line.ask("capture", label=label)
    result = cli("model", "adapt", line.file, "--activate")
    assert result.status == 0, result.err
    line.ask("begin_lot", name="after")
    line.ask("resume")
    line.sorts(45)
    assert "drift" not in line.ask("status")["alarms"]
    line.stop()
    after = [fate for fate in line.fates()[-40:] if fate.bin != "fallback"]
    assert len(after) >= 28
    assert np.mean([fate.bin == line.fed.labels[fate.row] for fate in after]) > 0.9


def test_the_operators_choice_holds_until_the_config_names_another_model(model):
    first, taught, second = (model.with_manifest(lineage=(name,)) for name in "abc")
    shelf = Shelf().starting_with(first).adding(taught, "Jingsong").activating("jingsong")
    assert shelf.starting_with(first).active == taught.id
    shelf = shelf.starting_with(second)
    assert (shelf.active, shelf.current) == (second.id, {"default": second.id, "Jingsong": taught.id})
    assert shelf.rolled_back().active == taught.id


def alarms_for(model, *stages):
    """The last word on drift after each stage of windows. A stage gives a random item's decision."""
    watch, random = DriftWatch(model, None, 200), np.random.default_rng(0)
    return [[alarm.detail for n in range(4000) for alarm in watch.add(n, stage(random))] for stage in stages]


def items(female=0.5, unknown=0.01, uncertain=0.0, novelty=0.3):
    def decision(random):
        verdict = [Verdict.UNKNOWN, Verdict.UNCERTAIN, Verdict.OK][
            random.choice(3, p=[unknown, uncertain, 1 - unknown - uncertain])
        ]
        return Decision("female" if random.random() < female else "male", 0.9, verdict, novelty)

    return decision


@pytest.mark.parametrize(
    ("after", "sign"),
    [
        (items(female=0.2, unknown=0.2), "are unknown"),
        (items(female=0.2, uncertain=0.3), "are uncertain"),
        (items(female=0.2, novelty=0.9), "nearly unknown"),
        (items(female=0.6), "are female, up from"),
    ],
)
def test_drift_is_silent_on_a_steady_line_names_its_sign_and_ends_by_itself(model, after, sign):
    steady, drifted, mended = alarms_for(model, items(female=0.2), after, items(female=0.2))
    assert steady == mended == [None] * 20
    assert all(sign in detail for detail in drifted)
