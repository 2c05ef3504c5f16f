"""`train` and `export` as a user runs them, with a short recipe of the cocoon network."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
import torch

from helpers import write_table
from spectrasort import Spectra, load_model
from spectrasort.simulation.cocoons import simulated_cocoons
from spectrasort_export import Evidence, LeftOut, checks, export
from spectrasort_training import load_recipe, train, training
from spectrasort_training.dataset import labelled_rows
from spectrasort_training.exporting import graph_of


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "short.toml"
    path.write_text(
        'steps = [{ step = "snv" }, { step = "whiten" }]\n[model]\nname = "cocoon-cnn"\nleast_updates = 80\nepochs = 1'
    )
    return path


def test_a_seed_gives_one_file_on_any_number_of_cores(cli, table, recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "usable_cores", lambda: 3)
    files = []
    for number, (seed, jobs) in enumerate([(1, 1), (1, 3), (2, 1)]):
        options = "--recipe", recipe, "--seed", seed, "--jobs", jobs, "--device", "cpu"
        files.append(path := tmp_path / f"{number}.model")
        assert cli("train", table, *options, "-o", path).status == 0
    assert files[0].read_bytes() == files[1].read_bytes() != files[2].read_bytes()


def test_the_model_never_overwrites_an_input(cli, table, recipe):
    for path in table, recipe:
        assert "also an input" in cli("train", table, "--recipe", recipe, "-o", path).err


def test_labels_that_only_a_leak_could_predict_score_at_chance(cli, recipe, tmp_path):
    """Each item is measured five times, and its label is a coin's toss."""
    random, items = np.random.default_rng(0), simulated_cocoons(60, bands=64)
    values = np.repeat(items.values, 5, axis=0) * random.normal(1, 1e-4, (300, 64))
    spectra = Spectra(values, items.wavelengths, np.repeat(random.choice(["a", "b"], 60), 5), np.repeat(range(60), 5))
    result = cli("train", write_table(spectra, tmp_path / "t.csv"), "--recipe", recipe, "-o", tmp_path / "m", "--json")
    report = json.loads(result.out)
    assert report["balanced_accuracy"]["low"] < 0.5 < report["balanced_accuracy"]["high"]
    assert (report["groups"], report["useful"], "no use" in result.err) == (60, False, True)


def test_a_rounded_copy_joins_its_originals_group_but_a_tight_class_stays_apart(cocoons):
    empty = np.random.default_rng(0).normal(1, 1e-6, (20, 96))
    values = np.vstack([cocoons.values, cocoons.values[:50].round(5), empty])
    labels = [*cocoons.labels, *cocoons.labels[:50], *["empty"] * 20]
    groups = labelled_rows(Spectra(values, cocoons.wavelengths, labels))[1].groups
    assert (groups[200:250].tolist(), len(set(groups))) == (groups[:50].tolist(), 220)


def test_a_rare_class_is_protected_on_new_items_and_the_loss_is_reported(cli, recipe, tmp_path):
    def noisy(seed):
        spectra = simulated_cocoons(2000, seed, bands=64)
        return replace(spectra, values=spectra.values * np.random.default_rng(seed).normal(1, 0.03, (2000, 64)))

    spectra, fresh = noisy(0), noisy(1)
    table = write_table(spectra[(spectra.labels == "male") | (np.arange(2000) % 4 == 0)], tmp_path / "t.csv")
    options = "--protect", "Female=98%", "--prior", "female=0.1", "--confidence", 0.5
    result = cli("train", table, "--recipe", recipe, *options, "-o", tmp_path / "m")
    assert re.search(r"female given another class +[\d.]+% \([\d.]+% to [\d.]+%\), allowed 2.0%", result.out)
    decisions = load_model(tmp_path / "m").predict(fresh[fresh.labels == "female"])
    assert np.mean([d.label == "male" for d in decisions]) > 0.1
    assert np.mean([d.label == "male" and d.verdict == "ok" for d in decisions]) < 0.04


def test_training_with_the_lines_noise_keeps_its_items_known(recipe):
    clean, fresh = simulated_cocoons(300, bands=64), simulated_cocoons(300, seed=1, bands=64)
    fresh = replace(fresh, values=fresh.values + np.random.default_rng(0).normal(0, 0.001, (300, 64)))
    unknown = [
        np.mean([d.verdict == "unknown" for d in train(clean, load_recipe(recipe), noise=noise).predict(fresh)])
        for noise in (None, 0.001)
    ]
    assert unknown[0] > 0.5
    assert unknown[1] < 0.05


def test_noise_free_spectra_on_a_large_offset_train_and_export(recipe):
    random, axis = np.random.default_rng(0), np.linspace(900, 1700, 80)
    heights = random.normal(0.01, 0.001, (120, 2)) + np.outer(np.arange(120) % 2, [0.006, 0])
    spectra = Spectra(1 + heights @ np.exp(-(((axis - [[1100], [1400]]) / 60) ** 2)), axis, np.arange(120) % 2)
    decisions = train(spectra, load_recipe(recipe)).predict(spectra)
    assert (
        np.mean([(d.label, d.verdict) == (label, "ok") for d, label in zip(decisions, spectra.labels, strict=True)])
        > 0.85
    )


def spoil(row):
    def spoilt(spectra):
        values = spectra.values.copy()
        values[6] = row(values[6])
        return replace(spectra, values=values)

    return spoilt


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda s: s[s.labels == "male"], (), 'only one class, "male"'),
        (lambda s: replace(s, labels=None), (), "no label column"),
        (lambda s: replace(s, groups=s.labels), (), "only one group"),
        (spoil(lambda row: np.append(row[1:], np.nan)), (), "missing or infinite values on line 8"),
        (spoil(lambda row: 0.5), (), "a flat spectrum on line 8"),
        (spoil(lambda row: np.minimum(row, np.median(row))), (), "a saturated spectrum on line 8"),
        (None, ("--protect", "queen=0.99"), "classes are female, male"),
        (None, ("--protect", "male=99"), "between 0 and 1"),
        (None, ("--prior", "male=0.9,female=0.9"), "add up to 1.8"),
        (None, ("--prior", "male"), "CLASS=SHARE"),
        (None, ("--signal", "absorbance"), "holds transmittance"),
        (None, ("--noise", "-1"), "0 or more"),
        (None, ("--device", "tpu"), "no device tpu"),
        (None, ("--model", "gpt"), "no model or recipe gpt"),
    ],
)
def test_bad_input_names_its_cause_and_keeps_the_old_model(cli, cocoons, tmp_path, change, options, cause):
    table = write_table(change(cocoons) if change else cocoons, tmp_path / "t.csv")
    (output := tmp_path / "m.model").write_text("the old model")
    result = cli("train", table, *options, "-o", output)
    assert (result.status, cause in result.err, output.read_text()) == (2, True, "the old model"), result.err


def test_the_stored_weights_rebuild_the_graph_that_every_variant_computes(model, cocoons):
    with torch.no_grad():
        expected = graph_of(model)(torch.tensor(cocoons.values, dtype=torch.float32))["probabilities"].numpy()
    for name, variant in model.manifest.variants.items():
        found = model.engine(name).outputs(cocoons.values)[0]
        np.testing.assert_allclose(found, expected, atol=1e-3 if variant.precision == "float" else 0.05)


@pytest.mark.parametrize(
    ("limit", "value", "name"), [("FLOAT_TOLERANCE", 0, "float"), ("INT8_AGREEMENT", 1.01, "int8")]
)
def test_a_variant_that_misses_its_check_is_left_out_with_the_reason(model, monkeypatch, limit, value, name):
    monkeypatch.setattr(checks, limit, value)
    stored, graph = model.arrays("spectra"), graph_of(model)
    evidence = Evidence(stored["values"], stored["truth"], stored["held_out"], model.classes, model.manifest.thresholds)
    result = export(graph, graph.slots, evidence, "onnx", int8=True)[-1]
    assert (type(result), result.name, "PyTorch" in result.reason) == (LeftOut, f"onnx-{name}", True)
