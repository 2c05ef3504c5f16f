"""Each preprocessing step against an independent implementation."""

import json

import numpy as np
import pytest
import pywt
from chemotools.baseline import RubberbandCorrection
from chemotools.physics import IntensityConversion
from chemotools.scatter import MultiplicativeScatterCorrection, StandardNormalVariate
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import savgol_filter
from scipy.spatial import ConvexHull
from sklearn.decomposition import PCA

from spectrasort.errors import InputError
from spectrasort.schema import validate
from spectrasort.simulation.cocoons import simulated_cocoons
from spectrasort.spectra.signal import Signal
from spectrasort_training.layers import rebuild
from spectrasort_training.recipe import Preprocessing, stages_of
from spectrasort_training.rows import Job, Rows, apply

quick = settings(max_examples=40)
COCOONS = simulated_cocoons(60, bands=101)
VALUES, AXIS = COCOONS.values, COCOONS.wavelengths


def prepare(*steps, values=VALUES, axis=AXIS, signal=None):
    numbers = np.arange(len(values))
    rows = Rows(values, axis, numbers % 2, numbers, 2, order=numbers.astype(float))
    return validate(Preprocessing, {"steps": steps}, "recipe").prepare(rows, signal, Job())


def output(step, **settings):
    return prepare(step, **settings).rows.values


def assert_close(ours, theirs, share=1e-4):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=share * np.abs(theirs).max())


def uneven_axis(seed, bands, descending):
    axis = 400 + np.random.default_rng(seed).uniform(0.3, 4, bands).cumsum()
    return axis[::-1] if descending else axis


@pytest.mark.parametrize("direction", [1, -1])
def test_crop_keeps_both_ends(direction):
    axis = np.arange(900.0, 1001)[::direction]
    rows = prepare({"step": "crop", "low": 910, "high": 920}, axis=axis).rows
    assert sorted(rows.axis) == list(range(910, 921))
    assert_close(rows.values, VALUES[:, np.isin(axis, rows.axis)])


@pytest.mark.parametrize("white", [1, 100])
def test_absorbance_of_shares_and_of_percent(white):
    expected = IntensityConversion("transmittance", "absorbance").fit_transform(VALUES)
    assert_close(output({"step": "absorbance"}, values=white * VALUES), expected)


def test_absorbance_is_not_taken_twice():
    prepared = prepare({"step": "crop"}, {"step": "absorbance"}, signal=Signal.ABSORBANCE)
    assert_close(prepared.rows.values, VALUES)


def test_snv():
    assert_close(output({"step": "snv"}), StandardNormalVariate().fit_transform(VALUES))


def test_msc_corrects_new_rows_to_the_training_mean():
    new = simulated_cocoons(9, seed=1, bands=101).values
    assert_close(
        apply(prepare({"step": "msc"}).steps, new), MultiplicativeScatterCorrection().fit(VALUES).transform(new)
    )


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(("window", "order", "derivative"), [(15, 2, 0), (5, 3, 1), (21, 4, 2), (101, 2, 1), (3, 0, 0)])
def test_savgol_on_an_even_axis(window, order, derivative, direction):
    values, axis = VALUES[:, ::direction], AXIS[::direction]
    step = {"step": "savgol", "window": window, "order": order, "derivative": derivative}
    expected = savgol_filter(values, window, order, derivative, delta=axis[1] - axis[0])
    assert_close(output(step, values=values, axis=axis), expected)


@quick
@given(st.integers(0, 99), st.integers(31, 90), st.booleans(), st.integers(2, 15), st.integers(0, 2))
def test_savgol_is_exact_for_a_polynomial_on_any_axis(seed, bands, descending, reach, derivative):
    axis, random = uneven_axis(seed, bands, descending), np.random.default_rng(seed)
    curves = [np.polynomial.Polynomial(random.normal(size=4), domain=[axis.min(), axis.max()]) for _ in range(4)]
    step = {"step": "savgol", "window": 2 * reach + 1, "order": 3, "derivative": derivative}
    ours = output(step, values=np.array([curve(axis) for curve in curves]), axis=axis)
    assert_close(ours, np.array([curve.deriv(derivative)(axis) for curve in curves]), 1e-3)


@pytest.mark.parametrize("descending", [False, True])
def test_derivative_on_an_uneven_axis(descending):
    axis = uneven_axis(0, 101, descending)
    assert_close(output({"step": "derivative"}, axis=axis), np.gradient(VALUES, axis, axis=1, edge_order=2))


def test_continuum_is_the_rubber_band_upside_down():
    assert_close(output({"step": "continuum", "subtract": True}), -RubberbandCorrection().fit_transform(-VALUES))


@quick
@given(st.integers(0, 99), st.integers(3, 70), st.booleans())
def test_continuum_divides_by_the_convex_hull_on_any_axis(seed, bands, descending):
    axis, values = uneven_axis(seed, bands, descending), np.random.default_rng(seed).uniform(0.2, 1, (3, bands))
    for row, ours in zip(values, output({"step": "continuum"}, values=values, axis=axis), strict=True):
        planes = ConvexHull(np.column_stack([axis, row])).equations
        along, up, offset = planes[planes[:, 1] > 0].T
        assert_close(ours, row / ((-offset - along * axis[:, None]) / up).min(axis=1))


@pytest.mark.parametrize("wavelet", ["db1", "sym2", "coif1", "bior2.2", "rbio1.5"])
@pytest.mark.parametrize("bands", [3, 64, 729])
def test_dwt_at_every_level(wavelet, bands):
    values = expected = np.random.default_rng(0).normal(size=(4, bands))
    for level in range(1, 7):
        step = {"step": "dwt", "wavelet": wavelet, "level": level}
        rows, expected = (
            prepare(step, values=values, axis=np.arange(bands) + 400.0).rows,
            pywt.dwt(expected, wavelet)[0],
        )
        assert_close(rows.values, expected)
        assert (np.diff(rows.axis) > 0).all()


@pytest.mark.parametrize("wavelet", ["db1", "sym2", "coif1", "bior2.2", "rbio1.5"])
def test_dwt_keeps_a_peak_at_its_wavelength(wavelet):
    peak = np.exp(-(((AXIS - 1234) / 60) ** 2))
    rows = prepare({"step": "dwt", "wavelet": wavelet}, values=np.stack([peak, 2 * peak])).rows
    assert np.average(rows.axis, weights=rows.values[0]) == pytest.approx(1234, abs=0.5)


@pytest.mark.parametrize("bands", [20, 101])
def test_pca(bands):
    ours = output({"step": "pca", "components": 4}, values=VALUES[:, :bands], axis=AXIS[:bands])
    theirs = PCA(4, svd_solver="full").fit_transform(VALUES[:, :bands])
    assert_close(ours * np.sign((ours * theirs).sum(axis=0)), theirs)


def test_whitening_evens_out_the_variance_within_classes():
    random = np.random.default_rng(0)
    values = random.normal(size=(400, 12)) * np.geomspace(1, 30, 12) @ np.linalg.qr(random.normal(size=(12, 12)))[0]
    values[::2, 0] += 5
    spreads = np.linalg.svd(prepare({"step": "whiten"}, values=values, axis=AXIS[:12]).rows.within_classes())[1]
    assert spreads.max() / spreads.min() < 1.5  # from 30; the floor leaves √2


def test_standardise():
    assert_close(output({"step": "standardise"}), (VALUES - VALUES.mean(axis=0)) / VALUES.std(axis=0))


def test_noise_and_offset_are_shares_of_the_range():
    prepared = prepare({"step": "augment", "noisy": 5, "noise": 0.02, "offset": 0.5})
    added = (prepared.rows.values - np.tile(VALUES, (6, 1))) / np.ptp(VALUES, axis=1).mean()
    assert np.abs(added[:60]).max() < 1e-6
    assert added[60:].std(axis=1).mean() == pytest.approx(0.02, rel=0.05)
    assert np.abs(added[60:].mean(axis=1)).max() == pytest.approx(0.5, abs=0.02)
    assert_close(apply(prepared.steps, VALUES), VALUES)


def test_a_mean_shares_its_class_and_group_with_both_parents():
    rows = prepare({"step": "augment", "noisy": 0, "means": 2}, values=np.eye(60), axis=AXIS[:60]).rows
    assert len(np.unique(rows.groups)) >= 5
    for child in range(60, 180):
        parents = np.flatnonzero(rows.values[child] == 0.5)
        assert rows.truth[parents].tolist() == [rows.truth[child]] * 2
        assert rows.groups[parents].tolist() == [rows.groups[child]] * 2
        assert rows.order[child] == parents.mean()


def test_stored_steps_give_the_same_values_and_axes():
    names = ["crop", "absorbance", "msc", "savgol", "continuum", "derivative", "dwt", "snv", "whiten", "spa", "pca"]
    prepared = prepare(*({"step": name} for name in names))
    weights = {name: tensor.numpy() for name, tensor in prepared.steps.state_dict().items()}
    stored = rebuild(json.loads(json.dumps(prepared.steps.describe())), weights)
    np.testing.assert_array_equal(apply(stored, VALUES), prepared.rows.values)
    assert [(stage.step, stage.bands) for stage in stages_of(stored)] == [(name, name != "pca") for name in names]
    np.testing.assert_allclose(stages_of(stored)[0].axis, AXIS)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([{"step": "crop", "low": 100, "high": 200}], "run from 903 to 1599"),
        ([{"step": "crop", "low": 1200, "high": 1000}], "less than high"),
        ([{"step": "savgol", "window": 14}], "Use 15"),
        ([{"step": "savgol", "window": 103}], "only 101 reach it"),
        ([{"step": "savgol", "derivative": 3}], "order of at least 3"),
        ([{"step": "savgol", "widow": 5}], "widow: unknown key"),
        ([{"step": "pca"}, {"step": "derivative"}], "Put derivative first"),
        ([{"step": "snv"}, {"step": "absorbance"}], "0 or less"),
        ([{"step": "snv"}, {"step": "continuum"}], "subtract = true"),
        ([{"step": "standardise"}, {"step": "msc"}], "not flat"),
        ([{"step": "dwt", "level": 7}], "level"),
        ([{"step": "augment", "noisy": copies} for copies in (20, 20, 4, 20)], "fewer copies"),
    ],
)
def test_a_step_that_cannot_work_says_why(steps, message):
    with pytest.raises(InputError, match=message):
        prepare(*steps)


@pytest.mark.parametrize(("enough", "level"), [(101, 0), (100, 1), (26, 2), (1, 3)])
def test_dwt_stops_at_enough_columns_or_at_its_level(enough, level):
    ours = output({"step": "dwt", "wavelet": "db1", "level": 3, "enough": enough})
    assert_close(ours, pywt.wavedec(VALUES, "db1", level=level)[0])


def test_emphasis_stretches_the_gap_between_classes_and_nothing_else():
    values = np.array([[1.0, 1, 1], [-1, 1, -1], [1, -1, -1], [-1, -1, 1]])
    expected = values * [3, 1, 1]
    assert_close(output({"step": "emphasise", "times": 3}, values=values, axis=AXIS[:3]), expected / expected.std())


@pytest.mark.parametrize(("bands", "window"), [(101, 9), (79, 7), (60, 5), (18, 3), (3, 3)])
def test_savgol_narrows_its_window_for_a_coarse_instrument(bands, window):
    ours = output({"step": "savgol", "window": 9, "widest": 0.1}, values=VALUES[:, :bands], axis=AXIS[:bands])
    assert_close(ours, savgol_filter(VALUES[:, :bands], window, 2))
