"""Each network is the published one, takes any number of bands, and learns."""

import numpy as np
import pytest
import torch
from torch import nn

from spectrasort.simulation.cocoons import simulated_cocoons
from spectrasort_training import load_recipe
from spectrasort_training.dataset import labelled_rows
from spectrasort_training.families.cae import CaeBody, CaeCnn
from spectrasort_training.families.dense import FirstStep
from spectrasort_training.families.dwt import DwtCnn
from spectrasort_training.rows import Job, Rows

NETWORKS = ["cocoon-cnn", "cae-cnn", "dwt-cnn", "seed-cnn", "mlp", "rnn", "lstm"]
BRIEF = {"epochs": 1, "least_updates": 0, "batch": 8}


def noise(columns):
    numbers = np.arange(16)
    return Rows(np.random.default_rng(0).normal(size=(16, columns)), np.arange(columns), numbers % 3, numbers, 3)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_default_recipe_learns_cocoons(name):
    recipe = load_recipe(name)
    recipe = recipe.model_copy(update={"model": recipe.model.model_copy(update={"least_updates": 0, "epochs": 10})})
    training, new = (labelled_rows(simulated_cocoons(300, seed, bands=40))[1] for seed in (0, 1))
    graph = recipe.fit(training, None, Job()).graph
    assert np.mean(graph.logits(new.values).argmax(axis=1) == new.truth) > 0.85


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("columns", [1, 11, 26, 37, 729])
def test_both_end_columns_reach_the_features(name, columns):
    body = load_recipe(name).model.model_copy(update=BRIEF).fit(noise(columns), Job()).body
    x = torch.tensor(noise(columns).values, dtype=torch.float32, requires_grad=True)
    body(x).square().sum().backward()
    assert x.grad.abs().sum(dim=0)[[0, -1]].all()


@pytest.mark.parametrize("columns", [2, 25, 26, 331, 1556, 4096])
def test_the_code_is_one_channel_of_25(columns):
    assert CaeBody(columns, 0.25).encode(torch.zeros(2, columns)).shape == (2, 1, 1, 25)


def test_the_decoder_teaches_the_encoder_and_is_not_kept():
    rows = labelled_rows(simulated_cocoons(64, bands=60))[1]
    joint, alone = (CaeCnn(decoder=decoder, least_updates=60).fit(rows, Job()) for decoder in (True, False))
    assert list(joint.curves) == ["reconstruction", "cross-entropy"]
    assert list(alone.curves) == ["cross-entropy"]
    assert joint.curves["reconstruction"][-1] < joint.curves["reconstruction"][0] / 5
    assert joint.body.state_dict().keys() == alone.body.state_dict().keys()


def test_l2_shrinks_all_but_the_first_convolution():
    settings = {"least_updates": 40, "batch": 8, "weight_decay": 0}
    sizes = [
        [weight.norm().item() for weight in DwtCnn(l2=l2, **settings).fit(noise(49), Job()).body.parameters()][::2]
        for l2 in (0, 1)
    ]
    assert [penalised < free / 2 for free, penalised in zip(*sizes, strict=True)] == [False, True, True, True]


@pytest.mark.parametrize("kind", [nn.RNN, nn.LSTM])
def test_a_first_step_is_pytorchs_cell_on_a_sequence_of_one(kind):
    theirs, ours = kind(7, 5), FirstStep(7, 5, gated=kind is nn.LSTM)
    kept = [*range(5), *range(10, 20)] if ours.gated else range(5)
    bias = theirs.bias_ih_l0 + theirs.bias_hh_l0
    ours.linear.load_state_dict({"weight": theirs.weight_ih_l0[list(kept)], "bias": bias[list(kept)]})
    x = torch.linspace(-2, 2, 21).reshape(3, 7)
    torch.testing.assert_close(ours(x), theirs(x[None])[0][0])
