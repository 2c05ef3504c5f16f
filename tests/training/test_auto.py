import json
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import savgol_filter
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.utils.estimator_checks import parametrize_with_checks

from helpers import write_table
from spectrasort import load_model
from spectrasort.model.thresholds import Calibration, Policy, softmax
from spectrasort.simulation.cocoons import simulated_cocoons
from spectrasort_training import Recipe, SpectralClassifier
from spectrasort_training.dataset import labelled_rows
from spectrasort_training.exporting import graph_of
from spectrasort_training.families.auto import Auto, member_names, members
from spectrasort_training.families.auto.metrics import Metrics
from spectrasort_training.families.auto.search import FIXED_US, latency_us
from spectrasort_training.families.auto.views import RAW, View
from spectrasort_training.families.linear import Lda
from spectrasort_training.layers import Chain
from spectrasort_training.rows import Job, Rows, apply
from spectrasort_training.validation import inner_folds


def rows_of(values, truth, groups=None):
    groups = np.arange(len(truth)) if groups is None else groups
    return Rows(values, np.arange(values.shape[1], dtype=float), truth, groups, truth.max() + 1)


def fitted(family, rows):
    learnt = family.fit(rows, Job())
    return Chain(layers=[learnt.body, learnt.head])


def recalls(model, rows):
    right = apply(model, rows.values).argmax(axis=1) == rows.truth
    return np.bincount(rows.truth, right) / np.bincount(rows.truth)


def peaks(amounts, bands=24, noise=0.002, seed=0):
    """A peak for each column of `amounts`, under a gain and an offset that are far larger."""
    random, axis, count = np.random.default_rng(seed), np.linspace(0, 1, bands), len(amounts)
    shapes = np.exp(-(((axis - np.linspace(0.2, 0.8, amounts.shape[1])[:, None]) / 0.1) ** 2))
    clean = (np.sin(3 * axis) + 0.05 * amounts @ shapes) * random.uniform(0.5, 2, (count, 1))
    return clean + random.normal(0, 0.3, (count, 1)) + random.normal(0, noise, (count, bands))


def test_it_learns_classes_that_no_straight_boundary_divides():
    def chequered(seed):
        random = np.random.default_rng(seed)
        signs = random.choice([-1, 1], (120, 2))
        return rows_of(peaks(signs + random.normal(0, 0.3, (120, 2)), seed=seed), (signs.prod(axis=1) > 0) * 1)

    assert recalls(fitted(Auto(), chequered(0)), chequered(1)).mean() > 0.93
    assert recalls(fitted(Lda(tune_preprocessing=True), chequered(0)), chequered(1)).mean() < 0.8


def test_a_rare_class_is_found_as_often_as_a_common_one():
    def overlapping(count, seed):
        truth = (np.arange(count) % 8 == 0) * 1
        amounts = np.random.default_rng(seed).normal(size=(count, 2)) + 2 * np.outer(truth, [1, 0])
        return rows_of(peaks(amounts, seed=seed + 9), truth)

    best = 0.841  # of two unit normal distributions that lie 2 apart
    assert recalls(fitted(Auto(), overlapping(320, 0)), overlapping(4000, 1)) == pytest.approx([best, best], abs=0.09)


def test_the_search_does_not_flatter_labels_that_follow_only_the_group(cli, tmp_path):
    items = simulated_cocoons(40, bands=24)
    labels, repeats = np.random.default_rng(0).permutation(["a", "b"] * 20), np.arange(40).repeat(3)
    scans = items.values[repeats] * np.random.default_rng(1).normal(1, 1e-4, (120, 24))
    spectra = replace(items, values=scans, labels=labels[repeats], groups=repeats)
    result = cli("train", write_table(spectra, tmp_path / "a.csv"), "-o", tmp_path / "a.model", "--json")
    report = json.loads(result.out)
    assert report["balanced_accuracy"]["low"] < 0.5 < report["balanced_accuracy"]["high"]
    assert not report["useful"]
    assert "no use" in result.err


def test_a_budget_that_is_too_small_names_one_that_is_enough_and_is_kept(cli, tmp_path):
    words = "train", write_table(simulated_cocoons(80, bands=12), tmp_path / "a.csv"), "-o", tmp_path / "a.model"
    refused = cli(*words, "--latency-us", 50)
    assert refused.status == 2
    enough = int(re.search(r"--latency-us to (\d+)", refused.err)[1])
    result = cli(*words, "--latency-us", enough)
    graph = graph_of(load_model(tmp_path / "a.model"))
    assert FIXED_US + latency_us(graph.body) <= enough
    assert 1 <= len(member_names(graph)) < 4
    assert member_names(graph)[0] in result.out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--latency-us", "0"], "greater than 0"),
        (["--latency-us", "nan"], "finite"),
        (["--latency-us", "500", "--model", "svm"], "svm has no choice"),
        (["--order", "days"], 'names "days"'),
        (["--order", "label"], "not a number on lines 2, 3"),
    ],
)
def test_a_bad_option_names_its_cause(cli, table, tmp_path, options, cause):
    result = cli("train", table, "-o", tmp_path / "a.model", *options)
    assert result.status == 2
    assert cause in " ".join(result.err.split())


def test_an_order_column_takes_decimal_commas(cocoons):
    spectra = replace(cocoons, metadata={"Days": np.array(["1,5", "12"] * 100, object)})
    assert labelled_rows(spectra, "days")[1].order[:2].tolist() == [1.5, 12]


def test_a_view_keeps_the_distances_of_the_preprocessing_that_it_folds_in():
    random = np.random.default_rng(0)
    values = peaks(random.normal(size=(80, 3)), noise=1e-4)
    slopes = savgol_filter(values, 7, 2, deriv=1)
    shapes = (slopes - slopes.mean(axis=1, keepdims=True)) / slopes.std(axis=1, keepdims=True)
    expected = shapes / shapes.std(axis=0)
    scores = View("", derivative=1, baseline=0).fit(rows_of(values, np.arange(80) % 2), np.zeros(24)).rows.values
    assert cdist(scores, scores) == pytest.approx(cdist(expected, expected), abs=0.01)


@pytest.mark.parametrize(("support", "tolerance"), [(1000, 1e-3), (150, 0.06)])
def test_kernel_ridge_matches_scikit_learn_also_from_some_of_the_rows(monkeypatch, support, tolerance):
    monkeypatch.setattr(members, "_MOST_SUPPORT", support)
    values = np.random.default_rng(0).normal(size=(260, 3))
    rows = rows_of(values[:200], np.argsort(np.argsort((values[:200] ** 2).sum(axis=1))) // 100)
    seen = RAW.fit(rows, np.zeros(3))
    metrics, new = Metrics(seen, 4, 0), apply(seen.layer, values[200:])
    oracle = KernelRidge(alpha=0.01, kernel="precomputed")

    def kernel(scores):
        return 1 + 1 / (1 + cdist(scores @ metrics.whitening, seen.rows.values @ metrics.whitening, "sqeuclidean"))

    expected = oracle.fit(kernel(seen.rows.values), rows.truth - 0.5).predict(kernel(new))
    assert np.abs(apply(members.additive_ridge(seen, metrics, 0), new)[:, 1] - expected).mean() < tolerance


@pytest.mark.parametrize("family", [Auto(), Lda(tune_preprocessing=True)], ids=["auto", "lda"])
def test_a_difference_within_reach_of_float32_rounding_is_not_relied_on(family):
    amounts = np.random.default_rng(0).normal(size=(100, 4))
    truth = (amounts[:, 0] + amounts[:, 1] > 0) * 1
    rows = rows_of(100 + peaks(amounts * [1e-2, 1, 1, 1], bands=420, noise=0), truth)
    model = fitted(family, rows)
    assert recalls(model, rows).mean() > 0.65
    rounded, exact = apply(model, rows.values), model.double()(torch.tensor(rows.values).float().double()).numpy()
    assert np.abs(softmax(rounded) - softmax(exact)).max() < 1e-3


@settings(max_examples=12)
@given(st.integers(2, 14), st.sampled_from([2, 3, 7, 13, 50]), st.integers(2, 4), st.integers(1, 5), st.integers(0, 99))
def test_any_small_table_gives_finite_scores(count, bands, classes, groups, seed):
    random = np.random.default_rng(seed)
    values = random.integers(0, 3, (count, bands)) * 10.0 ** random.integers(-6, 7)
    rows = Rows(values, np.arange(bands) * 1.0, random.integers(0, classes, count), np.arange(count) % groups, classes)
    assert np.isfinite(apply(fitted(Auto(), rows), values)).all()


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 7)), min_size=1, max_size=30))
def test_inner_folds_keep_groups_whole_and_every_class_in_training(pairs):
    truth, groups = np.array(pairs).T
    folds, tested = inner_folds(rows_of(np.zeros((len(truth), 1)), truth, groups), 0)
    assert (np.sum(folds, axis=0) == tested).all()
    for held_out in folds:
        assert set(groups[held_out]).isdisjoint(groups[~held_out])
        assert set(truth[~held_out]) == set(truth)


def test_many_small_classes_that_are_always_right_get_nearly_full_probability():
    truth = np.arange(120) % 8
    logits = np.eye(8)[truth]
    calibration = Calibration.fit(logits, np.ones(120), truth, Policy("abcdefgh", [1 / 8] * 8, 0.7, {}))
    assert 0.98 < calibration.probabilities(logits).max(axis=1).mean() < 0.995


@parametrize_with_checks([SpectralClassifier(Recipe(model=Lda(shrinkage=(0.01,))))])
def test_the_estimator_passes_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_estimator_defaults_to_auto_follows_a_descending_axis_and_pickles():
    known, new = simulated_cocoons(100, bands=12), simulated_cocoons(100, seed=1, bands=12)
    classifier = SpectralClassifier(wavelengths=known.wavelengths[::-1])
    classifier = pickle.loads(pickle.dumps(classifier.fit(known.values[:, ::-1], known.labels, known.groups)))
    assert member_names(classifier.graph_)
    assert classifier.score(new.values[:, ::-1], new.labels) > 0.9
