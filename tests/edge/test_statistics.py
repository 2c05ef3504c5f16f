import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectrasort import Decision, Spectra, Verdict
from spectrasort.model.decision import Rule
from spectrasort.model.folds import deal_folds, group_numbers
from spectrasort.model.metrics import score, share
from spectrasort.model.thresholds import Calibration, Policy


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 12)), min_size=2), st.integers(2, 5), st.integers(0, 9))
def test_no_group_is_split_and_no_fold_is_empty(rows, count, seed):
    classes, groups = np.array(rows).T
    folds = deal_folds(classes, groups, count, seed)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert set(folds) == set(range(min(count, len(set(groups)))))


def test_groups_that_share_a_spectrum_become_one():
    values = [[1, 2], [3, 4], [5, 6], [3, 4], [7, 8]]
    assert group_numbers(Spectra(values, [1, 2], groups=list("aabcc"))).tolist() == [0, 0, 1, 0, 0]


def test_scores_of_a_small_table_worked_by_hand():
    truth, said = np.array([0] * 8 + [1] * 2), "aaaaaabbab"
    verdicts = [Verdict.OK] * 7 + [Verdict.UNCERTAIN] * 3
    scores = score("ab", truth, np.arange(10), list(map(Decision, said, [0.9] * 10, verdicts, [0] * 10)), ["a"])
    assert scores.confusion == [[6, 2], [1, 1]]
    assert (scores.accuracy.value, scores.balanced_accuracy.value) == pytest.approx((0.7, 0.625))
    assert (scores.kappa, scores.classes["b"].f1) == pytest.approx(((0.7 - 0.62) / 0.38, 0.4))
    assert (scores.ok_accuracy.value, scores.losses["a"].value) == pytest.approx((6 / 7, 1 / 8))


@pytest.mark.parametrize("rows_a_group", [1, 20])
def test_the_interval_covers_the_truth_even_where_a_groups_rows_are_alike(rows_a_group):
    random, groups = np.random.default_rng(0), np.repeat(np.arange(30), rows_a_group)
    found = [share(random.random(len(groups)) < random.beta(2, 0.5, 30)[groups], groups) for _ in range(500)]
    assert 0.93 <= np.mean([each.low <= 0.8 <= each.high for each in found]) <= 0.99


def test_one_miss_in_twenty_lots_does_not_prove_their_rows_independent():
    groups = np.repeat(np.arange(20), 20)
    lows = [share(~np.isin(np.arange(400), 20 * np.arange(misses)), groups).low for misses in range(3)]
    assert lows[0] < lows[1] < 0.93
    assert abs(lows[2] - lows[1]) < 0.03


def two_classes(random, rows):
    """Unit Gaussians at -1 and 1, whose true log-odds are 2x. These logits claim five times that."""
    truth = np.arange(rows) % 2
    x = random.normal(2 * truth - 1, 1)
    return np.stack([-5 * x, 5 * x], axis=1), truth, x


def test_calibration_finds_the_true_probabilities_under_the_lines_prior():
    logits, truth, x = two_classes(np.random.default_rng(0), 20_000)
    calibration = Calibration.fit(logits, np.ones(len(x)), truth, Policy("ab", [0.9, 0.1], 0.5, {}))
    np.testing.assert_allclose(calibration.probabilities(logits)[:, 1], 1 / (1 + 9 * np.exp(-2 * x)), atol=0.02)


@pytest.mark.parametrize("rows", [60, 600])
def test_protection_holds_on_new_items(rows):
    random, losses = np.random.default_rng(0), []
    for _ in range(100):
        logits, truth, _ = two_classes(random, rows)
        calibration = Calibration.fit(logits, np.ones(rows), truth, Policy("ab", [0.5, 0.5], 0.5, {"a": 0.98}))
        fresh = calibration.probabilities(two_classes(random, 2000)[0][::2])
        decisions = Rule("ab", calibration.thresholds).decide_all(fresh, np.zeros(1000))
        losses.append(np.mean([(d.label, d.verdict) == ("b", "ok") for d in decisions]))
    assert 0.01 < np.mean(losses) < 0.023
