"""Band selection, the PLS under it, and the papers' splits."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import qr
from scipy.spatial.distance import cdist
from scipy.stats import pearsonr
from sklearn.cross_decomposition import PLSRegression

from spectrasort.errors import InputError
from spectrasort_training.pls import pls
from spectrasort_training.recipe import Preprocessing, selected_wavelengths
from spectrasort_training.rows import Job, Rows
from spectrasort_training.splits import kennard_stone, split
from spectrasort_training.steps.selection import projection_chain

TELLING = [7, 31, 44]


@pytest.fixture
def rows():
    """Noise, but for one band that marks each of three classes against the fourth."""
    random, truth = np.random.default_rng(0), np.arange(200) % 4
    values = random.normal(size=(200, 60))
    values[:, TELLING] += 4 * np.eye(4)[truth, :3]
    return Rows(values, 900 + 2.0 * np.arange(60), truth, np.arange(200) // 2, 4, order=truth.astype(float))


def chosen(rows, **step):
    prepared = Preprocessing(steps=[step]).prepare(rows, None, Job())
    columns = np.searchsorted(rows.axis, selected_wavelengths(prepared.steps))
    np.testing.assert_allclose(prepared.rows.values, rows.values[:, columns], rtol=1e-6)
    return columns.tolist()


@pytest.mark.parametrize("components", [1, 3, 8])
def test_pls_has_the_coefficients_of_nipals(rows, components):
    rotations, loadings = pls(rows.values - rows.values.mean(axis=0), rows.members, 8)
    theirs = PLSRegression(components, scale=False, tol=1e-20, max_iter=5000).fit(rows.values, rows.members)
    np.testing.assert_allclose(rotations[:components].T @ loadings[:components], theirs.coef_.T, atol=1e-7)


def test_a_projection_chain_is_the_order_of_a_pivoted_qr(rows):
    pivots = qr(rows.values, pivoting=True)[2][:20].tolist()
    assert projection_chain(rows.values.T @ rows.values, pivots[0], 20) == pivots


@pytest.mark.parametrize("name", ["cars", "spa", "uve"])
def test_selection_finds_the_telling_bands_and_few_others(rows, name):
    columns = chosen(rows, step=name)
    assert set(TELLING) <= set(columns)
    assert len(columns) <= 20


def test_loadings_keep_the_bands_around_each_peak(rows):
    bumps = np.exp(-(((rows.axis - [[930], [990]]) / 6) ** 2))
    rows = replace(rows, values=rows.values[:, :2] * [3, 1] @ bumps)
    assert chosen(rows, step="loadings", components=2, width=4) == [*range(13, 18), *range(43, 48)]


@pytest.mark.parametrize("p", [0.01, 0.3])
def test_correlation_keeps_what_pearson_finds_significant(rows, p):
    significant = pearsonr(rows.values, rows.order[:, None], axis=0).pvalue < p
    assert chosen(rows, step="correlation", p=p) == np.flatnonzero(significant).tolist()


def test_correlation_without_an_order_names_the_option(rows):
    with pytest.raises(InputError, match="--order"):
        chosen(replace(rows, order=None), step="correlation")


@pytest.mark.parametrize("name", ["cars", "spa", "uve", "loadings"])
def test_selection_copes_with_three_rows_and_constant_bands(rows, name):
    rows.values[:, ::2] = 1
    assert len(chosen(rows[np.array([0, 1, 2])], step=name)) >= 2


def test_kennard_stone_by_hand():
    points = np.array([[4.0], [0], [10], [9], [6.5], [1.9]])
    assert kennard_stone(cdist(points, points)).tolist() == [1, 2, 0, 4, 5, 3]


@pytest.mark.parametrize("method", ["kennard-stone", "spxy"])
def test_a_split_by_distance_follows_the_published_rule(rows, method):
    rows = replace(rows, truth=np.zeros(200, int), groups=np.arange(200), class_count=1, order=rows.values[:, 0] ** 2)
    x, y = cdist(rows.values, rows.values), np.abs(rows.order - rows.order[:, None])
    distances = x / x.max() + (method == "spxy") * y / y.max()
    training = list(np.unravel_index(distances.argmax(), distances.shape))
    while len(training) < 150:
        training.append(distances[training].min(axis=0).argmax())
    assert np.flatnonzero(~split(rows, method)).tolist() == sorted(training)


@settings(max_examples=40)
@given(st.integers(0, 999), st.sampled_from(["random", "kennard-stone", "spxy"]), st.floats(0.15, 0.5), st.booleans())
def test_a_split_keeps_groups_whole_and_classes_on_both_sides(seed, method, share, mixed):
    random = np.random.default_rng(seed)
    groups = random.integers(0, 60, 300) * 7
    truth = random.integers(0, 3, 300) if mixed else groups % 3
    tested = split(Rows(random.normal(size=(300, 5)), np.arange(5.0), truth, groups, 3), method, share, seed)
    assert not set(groups[tested]) & set(groups[~tested])
    assert [tested[truth == number].mean() for number in range(3)] == pytest.approx([share] * 3, abs=0.12)


def test_a_split_that_would_take_a_whole_class_is_refused(rows):
    with pytest.raises(InputError, match="whole class"):
        split(replace(rows, groups=rows.truth))
