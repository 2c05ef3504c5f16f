import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from spectrasort.simulation.cocoons import simulated_cocoons
from spectrasort_training import Recipe, load_recipe
from spectrasort_training.correlation import correlation_maps, even_series, resizing
from spectrasort_training.dataset import labelled_rows
from spectrasort_training.families.cos_resnet import FalseColour, MapFlips, MapResNet, PairMaps
from spectrasort_training.rows import Job

KINDS = "synchronous", "asynchronous", "integrated"


def test_sinusoids_give_nodas_closed_form():
    """Half the product of the amplitudes, times the cosine or the sine of the lead in phase."""
    amplitudes, phases = np.array([1, 2, 0.5, 1.5]), np.array([0, 0.4, np.pi / 2, 2.8])
    maps = correlation_maps(7 + amplitudes * np.sin(2 * np.pi * np.arange(3000)[:, None] / 150 + phases))
    half, lead = np.outer(amplitudes, amplitudes) / 2, phases[:, None] - phases
    assert maps.synchronous == pytest.approx(half * np.cos(lead), abs=0.003)
    assert maps.asynchronous == pytest.approx(half * np.sin(lead), rel=0.04, abs=0.003)  # a finite series


def test_the_integrated_map_is_positive_for_the_band_that_changes_first():
    fast, slow = np.exp(-np.arange(20) / 2), np.exp(-np.arange(20) / 10)
    maps = correlation_maps(np.column_stack([fast, slow, -slow, 3 * fast]))
    assert np.sign(maps.synchronous[0]).tolist() == [1, 1, -1, 1]
    assert np.sign(maps.integrated[0].round(12)).tolist() == [0, 1, 1, 0]


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(2, 7))
def test_maps_are_nodas_sums(seed, count):
    series = np.random.default_rng(seed).normal(size=(count, 3))
    y, maps = series - series.mean(axis=0), correlation_maps(series)
    terms = [np.outer(y[j], y[k]) / (np.pi * (k - j)) for j in range(count) for k in range(count) if j != k]
    assert maps.synchronous == pytest.approx(np.cov(series.T))
    assert maps.asynchronous == pytest.approx(sum(terms) / (count - 1), abs=1e-12)


def test_an_uneven_shuffled_series_is_averaged_and_evened():
    days = np.array([8, 0, 2, 0, 8, 4.0])
    values = np.column_stack([3 * days + [1, 1, 0, -1, -1, 0], -days])
    assert even_series(values, days) == pytest.approx(np.outer([0, 2, 4, 6, 8], [3, -1]))
    hours = np.random.default_rng(0).random(1000)
    assert np.diff(even_series(hours[:, None], hours)[:, 0]) == pytest.approx(np.full(99, 0.01), abs=1e-4)


def test_resizing_interpolates_upwards_and_drops_no_band_downwards():
    values = np.random.default_rng(0).random(20)
    assert resizing(20, 300) @ values == pytest.approx(np.interp(np.linspace(0, 19, 300), range(20), values))
    assert resizing(331, 32).sum(axis=0).min() > 0.08


def test_the_graphs_maps_are_those_of_the_reference_and_the_spectrum():
    reference, *rows = np.random.default_rng(0).random((4, 9))
    made = PairMaps(reference=reference, maps=KINDS)(torch.tensor(np.array(rows), dtype=torch.float32))
    for own, row in zip(made, rows, strict=True):
        maps = correlation_maps(np.stack([reference, row]), centre=False)
        assert own.numpy() == pytest.approx(np.stack([getattr(maps, kind) for kind in KINDS]), abs=1e-6)


def test_false_colour_is_close_to_matplotlibs_jet():
    from matplotlib import colormaps

    levels = np.linspace(0, 1, 64)
    made = FalseColour()(torch.tensor(5 + 3 * levels).view(1, 1, 8, 8))[0].flatten(1).T
    assert made.numpy() == pytest.approx(colormaps["jet"](levels)[:, :3], abs=0.15)


def test_flips_happen_only_in_training():
    images, flips = torch.arange(4.0).view(1, 1, 2, 2).repeat(200, 1, 1, 1), MapFlips()
    with torch.random.fork_rng():
        torch.manual_seed(0)
        assert flips(images).flatten(1).unique(dim=0).tolist() == [
            [0, 1, 2, 3],
            [1, 0, 3, 2],
            [2, 3, 0, 1],
            [3, 2, 1, 0],
        ]
    assert flips.eval()(images).equal(images)


def test_the_networks_have_their_published_shapes():
    resnet18 = MapResNet(3, "resnet18", 64)
    assert sum(weight.numel() for weight in resnet18.parameters()) + 512 * 1000 + 1000 == 11_689_512  # for ImageNet
    parts = list(MapResNet(3, "resnet20-se", 16).layers)
    shortcuts = [isinstance(part.shortcut, torch.nn.Identity) for part in parts if hasattr(part, "shortcut")]
    assert (shortcuts.count(True), shortcuts.count(False), sum(hasattr(part, "gate") for part in parts)) == (7, 2, 3)


@pytest.mark.parametrize("changes", [{}, {"architecture": "resnet18", "width": 4, "maps": ["integrated"]}])
def test_it_learns_from_an_ordinary_table(changes):
    settings = load_recipe("cos-resnet").model_dump()
    settings["model"] |= {"epochs": 15, "least_updates": 0} | changes
    seen, new = (labelled_rows(simulated_cocoons(200, seed, bands=96))[1] for seed in (0, 1))
    graph = Recipe(**settings).fit(seen, None, Job()).graph
    assert np.mean(graph.logits(new.values).argmax(axis=1) == new.truth) > 0.9
