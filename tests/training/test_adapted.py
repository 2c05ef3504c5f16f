import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from helpers import write_table
from spectrasort import Spectra, adapt
from spectrasort.adaptation.labelled import Labelled
from spectrasort.adaptation.network import Network
from spectrasort.adaptation.published import fine_tune
from spectrasort.model.novelty import Ordinary
from spectrasort.simulation.cocoons import simulated_cocoons
from spectrasort_training.exporting import add_variants, graph_of
from spectrasort_training.training import train


def changed(count, seed):
    spectra = simulated_cocoons(count, seed=seed, bands=97)
    values = (0.4 * spectra.values[:, 1:] + 0.6 * spectra.values[:, :-1]) * np.linspace(0.8, 1.2, 96)
    return replace(spectra, values=values, wavelengths=np.linspace(903, 1599, 96))


def five_each(spectra):
    return replace(
        spectra[np.concatenate([np.flatnonzero(spectra.labels == n)[:5] for n in ("female", "male")])], groups=None
    )


@pytest.fixture(scope="module")
def adapted(cocoons):
    new = changed(300, 4)
    return adapt(train(cocoons, "lda"), five_each(new), new[100:]).model


def test_the_published_method_is_pytorchs_fine_tuning(model):
    new, graph = changed(14, 2), graph_of(model)
    truth = (new.labels == "male").astype(int)
    x, weight = torch.tensor(new.values, dtype=torch.float32), torch.tensor(1 / np.bincount(truth), dtype=torch.float32)
    before = graph.logits(new.values)
    optimiser = torch.optim.Adam([t.requires_grad_() for t in graph.head.buffers()], 1e-3, weight_decay=1e-3)
    for _ in range(200):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(graph.classify(x), torch.tensor(truth), weight).backward()
        optimiser.step()

    few = Labelled(new.values, truth, np.arange(14), 2)
    ours = fine_tune(Network.of(model), few, few).logits(new.values)
    assert np.abs(ours - before).max() > 1
    assert np.allclose(ours, graph.logits(new.values), atol=5e-3)


def test_the_novelty_model_is_the_graphs(cocoons, model):
    ordinary = Ordinary.fit(cocoons.values, None, 16).limited(3)
    child = model.with_slots({f"novelty.{name}": tensor for name, tensor in ordinary.tensors().items()})
    rows = np.vstack([cocoons.values[:20], changed(20, 1).values, 0.1 * cocoons.values[:5]])
    assert np.allclose(child.engine().outputs(rows)[1], ordinary.measures(rows).max(axis=1), rtol=1e-3)


def test_the_shortcut_learns_and_exports_again(adapted):
    test = changed(400, 5)
    assert adapted.arrays("weights")["shortcut.weight"].any()
    assert np.mean([decision.label for decision in adapted.predict(test)] == test.labels) > 0.93
    again = add_variants(adapted, ["onnx"], int8=False)[0]  # which holds it against PyTorch
    assert np.allclose(again.engine().outputs(test.values)[0], adapted.engine().outputs(test.values)[0], atol=1e-5)


def test_adapting_twice_keeps_the_shortcut_right(adapted, cocoons):
    back = adapt(
        adapted, five_each(simulated_cocoons(60, seed=8, bands=96)), Spectra(cocoons.values, cocoons.wavelengths)
    )
    test = simulated_cocoons(400, seed=6, bands=96)
    assert (
        np.mean(
            [
                d.label == n and d.verdict != "unknown"
                for d, n in zip(back.model.predict(test), test.labels, strict=True)
            ]
        )
        > 0.92
    )


def test_learning_curves(cli, table, tmp_path):
    target, page = write_table(changed(160, 3), tmp_path / "<new>.csv"), tmp_path / "curves.html"
    done = cli(
        "compare", table, "--target", target, "--model", "lda", "--counts", "3,12", "--repeats", 2, "-o", page, "--json"
    )
    found = json.loads(done.out)
    means = {name: np.mean(values, axis=0) for name, values in found["accuracies"].items()}
    assert found["counts"] == [3, 12]
    assert len(means) == 8
    assert (means["adapt"] >= means["lda, not adapted"] + [0, 0.08]).all()
    assert means["lda from scratch"][1] > means["lda from scratch"][0]
    assert "&lt;new&gt;.csv" in page.read_text()
    assert "<title>" in page.read_text()

    refused = cli("compare", table, "--target", target, "--counts", "500")
    assert refused.status == 2
    assert "--counts" in refused.err
