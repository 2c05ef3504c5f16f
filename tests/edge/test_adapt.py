import json
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import write_table
from spectrasort import Classifier, InputError, Spectra, adapt, load_model
from spectrasort.model.manifest import Protection, Thresholds
from spectrasort.simulation.cocoons import simulated_cocoons

FINE = simulated_cocoons(1400, seed=7, bands=400)


def measured(shift_nm=6.0, tilt=0.25, spectra=FINE, bands=96):
    """On another instrument, whose wavelengths are off and whose response slopes."""
    grid = np.linspace(903, 1599, bands)
    values = np.array([np.interp(grid + shift_nm, spectra.wavelengths, row) for row in spectra.values])
    values *= 1 + tilt * np.sin(np.linspace(-1.5, 2.5, bands))
    return replace(spectra, values=values, wavelengths=grid, groups=None)


def parts(spectra, count=5, seed=0):
    """Labelled rows, a stream without labels, and rows to score."""
    first = spectra[:200][np.random.default_rng(seed).permutation(200)]
    chosen = np.concatenate([np.flatnonzero(first.labels == name)[:count] for name in ("female", "male")])
    return first[chosen], replace(spectra[200:500], labels=None), spectra[500:]


def error(model, spectra, variant=None):
    decisions = model.predict(spectra, variant)
    return np.mean([d.label != label or d.verdict == "unknown" for d, label in zip(decisions, spectra.labels)])  # noqa: B905


def share_of(verdict, model, spectra):
    return np.mean([decision.verdict == verdict for decision in model.predict(spectra)])


@pytest.fixture(scope="module")
def new():
    return measured()


@pytest.fixture(scope="module")
def adapted(model, new):
    return adapt(model, *parts(new)[:2])


def test_every_variant_recovers_on_a_new_instrument(model, new, adapted):
    test = parts(new)[2]
    assert error(model, test) > 0.9
    assert adapted.reason == "better"
    assert adapted.model.manifest.variants.keys() == model.manifest.variants.keys()
    for variant in model.manifest.variants:
        assert error(adapted.model, test, variant) < 0.06
    assert adapted.before.low > 0.5 > adapted.after.high
    assert adapted.after.low <= error(adapted.model, test) <= adapted.after.high
    assert share_of("unknown", adapted.model, test) <= 0.02


def test_probabilities_are_calibrated(new, adapted):
    test = parts(new)[2]
    decisions = adapted.model.predict(test)
    right = np.mean([decision.label for decision in decisions] == test.labels)
    assert np.mean([decision.probability for decision in decisions]) == pytest.approx(right, abs=0.04)


@pytest.mark.parametrize("stream", ["none", "female", "male"])
def test_the_stream_may_be_absent_or_all_of_one_class(model, new, stream):
    few, _, test = parts(new)
    result = adapt(model, few, None if stream == "none" else new[200:500][new.labels[200:500] == stream])
    assert error(result.model, test) < 0.07


@pytest.mark.parametrize("method", ["auto", "published"])
def test_a_class_may_be_missing(model, method):
    few, stream, test = parts(measured(1, 0.01) if method == "published" else measured())
    result = adapt(model, few[few.labels == "male"], stream, method=method)
    assert error(result.model, test[test.labels == "female"]) < 0.25
    assert any("No row is labelled female" in note for note in result.notes)


def test_a_wrong_label_is_survived_named_and_counted(model, new):
    few, stream, test = parts(new)
    result = adapt(model, replace(few, labels=["male", *few.labels[1:]]), stream)
    assert error(result.model, test) < 0.08
    assert result.after.value > 0
    assert any(re.match(r"Check the label on rows? 1\b", note) for note in result.notes)


def test_another_grid_is_resampled_and_another_range_refused(model):
    few, stream, test = parts(measured(bands=150))
    assert error(adapt(model, few, stream).model, test) < 0.07
    with pytest.raises(InputError, match=r"1903–2599 nm.*903–1599 nm"):
        adapt(model, replace(few, wavelengths=few.wavelengths + 1000))


def test_an_instrument_that_stops_short_adapts_and_sorts(model, new, cli, tmp_path):
    short = replace(new, values=new.values[:, 4:-9], wavelengths=new.wavelengths[4:-9])
    few, stream, test = parts(short)
    result = adapt(model, few, stream)
    assert result.before.value == pytest.approx(1)
    assert result.model.manifest.lineage == (model.id,)
    assert error(result.model, test) < 0.07
    decisions = result.model.predict(test[:20])
    assert decisions == result.model.predict(parts(new)[2][:20])
    classifier = Classifier(result.model, short.wavelengths, white=np.full(83, 1000))
    assert [classifier.classify(1000 * row)[::2] for row in test.values[:20]] == [d[::2] for d in decisions]
    result.model.save(path := tmp_path / "short.model")
    line = json.loads(cli("simulate", path, write_table(test[:40], tmp_path / "short.csv"), "--json").out)
    assert (line["items"], line["ok_share"] > 0.5, line["accuracy"] > 0.85) == (40, True, True)


def test_classes_that_differ_the_other_way_are_learnt_from_the_labels(model, new):
    swapped = replace(new, labels=np.where(new.labels == "male", "female", "male"))
    few, stream, test = parts(swapped, count=10)
    assert error(adapt(model, few, stream).model, test) < 0.15


def test_the_same_material_keeps_the_model(model):
    result = adapt(model, *parts(simulated_cocoons(600, seed=3, bands=96))[:2])
    assert (result.reason, result.model) == ("no-gain", model)
    assert f"{result.more_labels} more labels" in result.advice


def test_labels_that_mean_nothing_never_give_a_confident_model(model, new):
    few, stream, test = parts(new, count=15)
    for seed in range(4):
        result = adapt(model, replace(few, labels=np.random.default_rng(seed).permutation(few.labels)), stream)
        assert result.after.high > 0.5
        assert share_of("ok", result.model, test) < 0.1


def test_where_the_classifier_holds_only_the_limits_change(model):
    spectra = simulated_cocoons(900, seed=3, bands=96)
    few, stream, test = parts(replace(spectra, values=3 * spectra.values))
    result = adapt(model, few, stream)
    assert result.reason == "limits-only"
    assert share_of("unknown", model, test) > 0.3
    assert share_of("unknown", result.model, test) <= 0.02
    assert share_of("unknown", result.model, spectra) <= 0.02
    for name, tensor in model.arrays("weights").items():
        assert name.startswith("novelty") or np.array_equal(tensor, result.model.arrays("weights")[name])


def test_rubbish_in_the_stream_stays_unknown(model, new):
    few, stream, test = parts(new)
    random, wave = np.random.default_rng(0), np.sin(np.linspace(0, 9, 96))
    stones = 0.05 + 0.02 * wave + random.normal(0, 3e-4, (60, 96))
    empty, doubles = random.normal(1, 2e-3, (30, 96)), test.values[:30] * test.values[30:60]
    rubbish = Spectra(np.vstack([stones, empty, doubles, np.full((2, 96), np.nan), np.zeros((2, 96))]), new.wavelengths)
    result = adapt(model, few, Spectra(np.vstack([stream.values, rubbish.values]), new.wavelengths))
    assert share_of("ok", result.model, rubbish) == 0
    assert error(result.model, test) < 0.07


def test_protection_and_prior_are_kept(model, new):
    guard = Thresholds(confidence=0.5, protect={"female": Protection(share=0.99, ceiling=0.4)})
    lost = []
    for seed in range(5):
        few, stream, test = parts(new, seed=seed)
        child = adapt(model.with_manifest(thresholds=guard), few, stream).model
        lost += [d.label == "male" and d.verdict == "ok" for d in child.predict(test[test.labels == "female"])]
    assert np.mean(lost) <= 0.01
    assert share_of("ok", child, test[test.labels == "male"]) > 0.3

    last = "head.layers.2.bias"
    leaning = model.with_slots({last: model.arrays("weights")[last] + np.log([1.8, 0.2])})
    children = [adapt(m, few, stream).model for m in (model, leaning.with_manifest(prior=(0.9, 0.1)))]
    even, uneven = (child.engine().outputs(test.values)[0] for child in children)
    assert np.allclose(uneven[:, 0] / uneven[:, 1], 9 * even[:, 0] / even[:, 1], rtol=0.01)


def test_an_adapted_model_adapts_again(model, new, adapted, tmp_path):
    adapted.model.save(tmp_path / "child.model")
    child = load_model(tmp_path / "child.model")
    assert adapt(child, *parts(new)[:2]).reason == "already-fitted"
    few, stream, test = parts(measured(-5, -0.2, simulated_cocoons(900, seed=9, bands=400)))
    grandchild = adapt(child, few, stream).model
    assert error(grandchild, test) < 0.07
    assert grandchild.manifest.lineage == (model.id, child.id)
    stored = grandchild.arrays("spectra")
    assert (
        error(grandchild, Spectra(stored["values"], model.wavelengths, np.take(model.classes, stored["truth"]))) < 0.05
    )


@settings(max_examples=12)
@given(
    st.integers(3, 12), st.integers(0, 5), st.integers(1, 4), st.floats(0, 8), st.sampled_from(["auto", "published"])
)
def test_any_small_input_gives_a_working_model(model, labelled, unlabelled, groups, shift, method):
    spectra = measured(shift, shift / 30, FINE[:40])
    few = replace(spectra[:labelled], groups=np.arange(labelled) % groups)
    result = adapt(model, few, spectra[20 : 20 + unlabelled], method=method)
    assert result.after.value <= result.before.value + 1e-9 or not result.adapted
    assert np.isfinite([decision.probability for decision in result.model.predict(spectra)]).all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda few: few[:2], "too few"),
        (lambda few: replace(few, labels=None), "no label column"),
        (lambda few: replace(few, labels=["moth"] * 10), "moth"),
        (lambda few: replace(few, values=few.values * (np.arange(10) != 3)[:, None]), "row 4"),
    ],
)
def test_bad_labelled_rows_are_named(model, new, spoil, message):
    with pytest.raises(InputError, match=message):
        adapt(model, spoil(parts(new)[0]))


def test_the_command(cli, model, model_file, table, new, tmp_path):
    few, stream, _ = parts(new)
    few, stream = write_table(few, tmp_path / "few.csv"), write_table(new[200:500], tmp_path / "stream.csv")
    output = tmp_path / "new.model"
    done = cli("adapt", model_file, few, "--unlabelled", stream, "-o", output, "--json")
    assert done.status == 0
    assert json.loads(done.out).items() >= {"adapted": True, "parent": model.id, "model": load_model(output).id}.items()
    assert cli("export", output, "--to", tmp_path / "plain").status == 0
    assert (tmp_path / "plain" / "new.tflite").read_bytes() == load_model(output).graph("tflite-float")

    kept = cli("adapt", model_file, table, "-o", tmp_path / "not.model")
    assert kept.status == 3
    assert "error before" in kept.out
    assert "more labels" in kept.out
    assert not (tmp_path / "not.model").exists()
    assert cli("adapt", output, few, "-o", output).status == 2
