"""What the line needs of a model, held for every shipped recipe and for every step.

Converting is slow, so each family is converted once, and two of them stand behind all the steps.
"""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

from spectrasort import Classifier, load_model
from spectrasort.model.engines import for_tables
from spectrasort.simulation.cocoons import simulated_cocoons
from spectrasort.verdict import Verdict
from spectrasort_training import Recipe, load_recipe, train
from spectrasort_training.dataset import labelled_rows
from spectrasort_training.exporting import add_variants, graph_of
from spectrasort_training.families.network import Network
from spectrasort_training.recipe import SHIPPED
from spectrasort_training.rows import Job, apply
from spectrasort_training.steps import AnyStep

NAMES = sorted((path.stem for path in SHIPPED.glob("*.toml")), key=lambda name: ("published" in name, name))
FAMILIES = {load_recipe(name).model.name: name for name in reversed(NAMES)}
STEP_CHAINS = {
    "cocoon-cnn": ["crop", "augment", "absorbance", "msc", "continuum", "savgol", "derivative", "dwt", "snv", "whiten"],
    "mlp": ["loadings", "correlation", "uve", "cars", "spa", "standardise", "pca", "emphasise"],
}


def spectra(count, seed):
    """On an axis that meets the range of every paper, with a number that follows the class."""
    made = simulated_cocoons(count, seed, bands=61)
    days = np.where(made.labels == "male", "10", "20")
    return replace(made, wavelengths=np.linspace(600, 1200, 61), metadata={"days": days})


TRAINING, NEW = spectra(100, 0), spectra(20, 1)


def brief(name, steps=()):
    recipe = load_recipe(name)
    if steps:
        recipe = Recipe(steps=[{"step": step} for step in steps], model=recipe.model)
    if not isinstance(recipe.model, Network):
        return recipe
    model = recipe.model.model_copy(update={"epochs": 1, "least_updates": 12, "batch": 16})
    return recipe.model_copy(update={"model": model})


@pytest.fixture(scope="module", params=sorted(FAMILIES.values()))
def exported(request, tmp_path_factory):
    """Saved and opened again, with the reasons for the variants that were left out."""
    path = tmp_path_factory.mktemp("contract") / "a.model"
    recipe = brief(request.param, STEP_CHAINS.get(request.param))
    train(TRAINING, recipe, confidence=0, order="days").save(path)
    return add_variants(load_model(path), ["onnx", "tflite"], int8=True)


def test_the_chains_hold_every_step():
    steps = {kind.model_fields["step"].default for kind in get_args(get_args(AnyStep)[0])}
    assert STEP_CHAINS.keys() <= set(FAMILIES.values())
    assert {step for chain in STEP_CHAINS.values() for step in chain} == steps


@pytest.mark.parametrize("name", NAMES)
def test_a_row_alone_matches_the_batch(name):
    graph = brief(name).fit(labelled_rows(TRAINING, "days")[1], TRAINING.signal, Job()).graph
    alone, together = np.vstack([graph.logits(row[None]) for row in NEW.values]), graph.logits(NEW.values)
    assert np.ptp(together, axis=0).all()
    np.testing.assert_allclose(alone, together, atol=1e-3 * np.abs(together).max())


def test_every_variant_is_there_or_has_a_reason(exported):
    model, left_out = exported
    assert {"onnx-float", "tflite-float"} <= model.manifest.variants.keys()
    assert {"onnx-int8", "tflite-int8"} <= model.manifest.variants.keys() | left_out.keys()
    assert not [reason for reason in left_out.values() if "slot" in reason]
    for variant in model.manifest.variants.values():
        assert list(variant.slots) == graph_of(model).slots


def test_float_variants_match_pytorch_on_new_rows_after_every_slot_is_overwritten(exported):
    model, random = exported[0], np.random.default_rng(0)
    weights = model.arrays("weights")
    changed = model.with_slots(
        {name: weights[name] * random.normal(1, 1e-3, weights[name].shape) for name in graph_of(model).slots}
    )
    graph = graph_of(changed)
    expected = apply(lambda x: graph(x)["probabilities"], NEW.values)
    for name in "onnx-float", "tflite-float":
        np.testing.assert_allclose(changed.engine(name).outputs(NEW.values)[0], expected, atol=1e-3)


def test_raw_counts_get_the_decisions_of_the_table_in_any_order(exported):
    model, dark, white = exported[0], np.full(61, 900.0), np.linspace(20000, 40000, 61)
    for name in model.manifest.variants:
        classifier = Classifier(model, NEW.wavelengths, dark=dark, white=white, variant=name)
        alone = [classifier.classify(dark + row * (white - dark)) for row in NEW.values[::-1]][::-1]
        together = model.predict(NEW, name)
        assert sum(decision.verdict is Verdict.OK for decision in alone) >= 15
        tolerance = 1e-3 if name.endswith("float") else 0.05
        assert [d.probability for d in alone] == pytest.approx([d.probability for d in together], abs=tolerance)
        assert all(a.label == b.label for a, b in zip(alone, together, strict=True) if b.probability > 0.55)


def test_a_table_goes_through_in_batches_and_no_row_affects_another(exported):
    model = exported[0].with_manifest(default_variant="onnx-float")
    squares = model.manifest.recipe["model"]["name"] in ("cos-resnet", "cocoon-cnn")  # the second is behind `continuum`
    assert (for_tables(model.graph("onnx-float")) == model.graph("onnx-float")) == squares
    order = np.random.default_rng(0).integers(len(NEW), size=30 if squares else 150)
    crowd = replace(NEW[order], values=np.where(order[:, None] == 0, np.nan, NEW.values[order]))
    alone = [model.predict(NEW[row : row + 1])[0] for row in range(len(NEW))]
    assert all(decision == alone[row] for row, decision in zip(order, model.predict(crowd), strict=True) if row)
    on_the_line = model.predict(NEW, "onnx-float")
    assert [d.probability for d in alone] == pytest.approx([d.probability for d in on_the_line], abs=1e-3)


def test_a_broken_spectrum_is_never_ok(exported):
    model, good = exported[0], NEW.values[0]
    spoilt = [np.where(np.arange(61) == band, value, good) for band in (0, 31, 60) for value in (np.nan, np.inf)]
    broken = np.array([*spoilt, *(np.full(61, level) for level in (np.nan, 0, good.mean(), 1, -1, 1e30))])
    for name in model.manifest.variants:
        classifier = Classifier(model, NEW.wavelengths, white=np.ones(61), variant=name)
        decisions = model.predict(replace(NEW[: len(broken)], values=broken), name)
        assert Verdict.OK not in {decision.verdict for decision in [*decisions, *map(classifier.classify, broken)]}
