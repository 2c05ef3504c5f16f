import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectrasort import Classifier, InputError, Spectra
from spectrasort.spectra.signal import Signal, Unit

VARIANTS = ["onnx-float", "onnx-int8", "tflite-float", "tflite-int8"]
PIXELS = np.linspace(880, 1650, 700)
DARK, WHITE = np.linspace(1400, 1600, 700), 200_000 - 60_000 * np.linspace(-1, 1, 700) ** 2


def counts_of(model, row):
    return DARK + (WHITE - DARK) * np.interp(PIXELS, model.wavelengths, row)


@given(
    signal=st.sampled_from(list(Signal)),
    percent=st.booleans(),
    pixels=st.integers(60, 900),
    descending=st.booleans(),
    unit=st.sampled_from(list(Unit)),
)
def test_counts_become_the_textbook_signal_on_the_models_grid(model, signal, percent, pixels, descending, unit):
    random, percent = np.random.default_rng(pixels), percent and signal.is_ratio
    axis = 900 + 700 * np.linspace(0, 1, pixels) ** 1.1
    dark, counts, white = (random.uniform(low, 2 * low, pixels) for low in (1000, 5000, 30_000))
    share = (counts - dark) / (white - dark)
    values = {Signal.COUNTS: counts - dark, Signal.ABSORBANCE: -np.log10(share)}.get(signal, share * (1 + 99 * percent))
    order, given_axis = slice(None, None, -1 if descending else 1), axis if unit is Unit.NM else 1e7 / axis
    stated = model.with_manifest(signal=signal, percent=percent)
    classifier = Classifier(
        stated, given_axis[order], dark=dark[order], white=white[order], unit=unit, variant=VARIANTS[0]
    )
    classifier.classify(counts[order])
    np.testing.assert_allclose(classifier.spectrum, np.interp(model.wavelengths, axis, values), rtol=1e-5)


@pytest.mark.parametrize("variant", VARIANTS)
def test_classify_decides_as_predict_does_and_as_the_labels_say(model, cocoons, variant):
    dark, white = np.full(96, 1000.0), np.linspace(30_000, 60_000, 96)
    classifier = Classifier(model, cocoons.wavelengths, dark=dark, white=white, variant=variant)
    live = [classifier.classify(dark + (white - dark) * row) for row in cocoons.values]
    assert [(d.label, d.verdict) for d in live] == [(d.label, d.verdict) for d in model.predict(cocoons, variant)]
    assert (
        np.mean([d.verdict == "ok" and d.label == label for d, label in zip(live, cocoons.labels, strict=True)]) > 0.9
    )


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_row_is_decided_alone(model, cocoons, variant):
    values = cocoons.values[:5].copy()
    values[2] = np.nan
    together = model.predict(Spectra(values, model.wavelengths), variant)
    assert together[3:] == [model.predict(Spectra(row, model.wavelengths), variant)[0] for row in values[3:]]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(
    ("spoil", "verdict"),
    [
        (lambda counts: np.where(np.arange(700) // 10 == 30, np.nan, counts), "unknown"),
        (lambda counts: np.where(np.arange(700) // 10 == 30, -np.inf, counts), "unknown"),
        (lambda counts: DARK + 0.05 * (WHITE - DARK), "unknown"),
        (lambda counts: np.minimum(counts, np.quantile(counts, 0.8)), "saturated"),
        (lambda counts: DARK, "dark"),
        (lambda counts: DARK + (counts - DARK) / 50, "dark"),
        (lambda counts: WHITE, "unknown"),
    ],
    ids=["nan", "infinite", "flat", "clipped", "blocked", "dim", "empty beam"],
)
def test_a_useless_spectrum_gets_a_verdict_and_no_confident_class(model, cocoons, variant, spoil, verdict):
    classifier = Classifier(model, PIXELS, dark=DARK, white=WHITE, variant=variant)
    counts = counts_of(model, cocoons.values[0])
    decision = classifier.classify(spoil(counts))
    assert (decision.verdict, decision.probability) == (verdict, 0.5)
    assert classifier.classify(counts).verdict == "ok"


@pytest.mark.parametrize("variant", VARIANTS)
def test_bad_rows_of_a_table_get_a_verdict(model, cocoons, variant):
    row = cocoons.values[0]
    rows = {
        "unknown": [np.where(np.arange(96) == 95, np.nan, row), row * 1e300, np.full(96, 0.05), row[::-1], row * 10],
        "saturated": [np.minimum(row, np.median(row))],
        "dark": [row * 0, row / 100],
    }
    for verdict, values in rows.items():
        assert {d.verdict for d in model.predict(Spectra(values, model.wavelengths), variant)} == {verdict}


def test_one_pixel_at_full_scale_saturates_only_inside_the_models_range(model, cocoons):
    classifier = Classifier(model, PIXELS, dark=DARK, white=WHITE, full_scale=65535)
    for pixel, verdict in (0, "ok"), (350, "saturated"):
        counts = counts_of(model, cocoons.values[0])
        counts[pixel] = 65535
        assert classifier.classify(counts.astype(np.uint16)).verdict == verdict


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"wavelengths": PIXELS - 300}, "covers 580–1350 nm, but the model needs 903–1599 nm"),
        ({"white": None}, "needs a white"),
        ({"dark": WHITE, "white": DARK}, "swapped"),
        ({"dark": DARK[1:]}, "has 700 pixels"),
        ({"variant": "coreml"}, "no variant coreml"),
        ({"providers": ["TensorrtExecutionProvider"]}, "cannot use TensorrtExecutionProvider"),
    ],
)
def test_what_does_not_fit_is_refused(model, options, cause):
    with pytest.raises(InputError, match=cause):
        Classifier(model, **{"wavelengths": PIXELS, "dark": DARK, "white": WHITE} | options)


def test_a_model_without_a_signal_says_how_to_state_it(model):
    with pytest.raises(InputError, match="--signal"):
        Classifier(model.with_manifest(signal=None), PIXELS)
